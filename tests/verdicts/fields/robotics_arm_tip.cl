// Right: the tip of a planar arm, by composing rotations; the expect sums the joint angles.
#pragma wb size poses = 2048, joints = 6
#pragma wb arg base = (0.5, -0.25)
#pragma wb in angle[poses, joints], link[joints]
#pragma wb out tip[poses, 2]
#pragma wb launch global = poses
#pragma wb expect tip = np.c_[np.cos(angle.cumsum(1)) @ link, np.sin(angle.cumsum(1)) @ link] \
    + base

__kernel void forward(int joints, float2 base, __global const float *angle,
                      __constant float *link, __global float2 *tip) {
    const int p = get_global_id(0);
    float2 at = base, heading = (float2)(1, 0);
    for (int j = 0; j < joints; j++) {
        float c;
        const float s = sincos(angle[p * joints + j], &c);
        heading = (float2)(c * heading.x - s * heading.y, s * heading.x + c * heading.y);
        at += link[j] * heading;
    }
    tip[p] = at;
}
