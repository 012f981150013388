// Right: two explicit diffusion steps on a periodic grid, out to a scratch grid and back.
#pragma wb size h = 96, w = 130
#pragma wb arg nu = 0.2
#pragma wb require 0 <= nu <= 0.25
#pragma wb inout u[h, w]
#pragma wb scratch between[h, w]
#pragma wb launch diffuse: global = (w, h), before = u, after = between
#pragma wb launch diffuse: global = (w, h), before = between, after = u
#pragma wb expect u = (lambda step: step(step(u)))(lambda v: (1 - 4 * nu) * v \
    + nu * (np.roll(v, 1, 0) + np.roll(v, -1, 0) + np.roll(v, 1, 1) + np.roll(v, -1, 1)))
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

__kernel void diffuse(int h, int w, double nu, __global const double *before,
                      __global double *after) {
    const int x = get_global_id(0), y = get_global_id(1);
    const double centre = before[y * w + x];
    const double across = before[y * w + (x + 1) % w] + before[y * w + (x + w - 1) % w];
    const double along = before[(y + 1) % h * w + x] + before[(y + h - 1) % h * w + x];
    after[y * w + x] = centre + nu * (across + along - 4 * centre);
}
