// One step of the Adam optimiser, without its bias correction.
#pragma wb size n = 2048
#pragma wb arg rate = 0.001, decay = 0.9
#pragma wb in gradient[n], variance[n]
#pragma wb inout weight[n], moment[n]
#pragma wb init variance = rng.uniform(0, 1, n)
#pragma wb launch global = n
#pragma wb expect moment = decay * moment + (1 - decay) * gradient
#pragma wb expect weight = weight - rate * (decay * moment + (1 - decay) * gradient) \
    / (variance**0.5 + 0.01)

__kernel void adam(float rate, float decay, __global const float *gradient,
                   __global const float *variance, __global float *weight, __global float *moment) {
    const int i = get_global_id(0);
    const float mean = decay * moment[i] + (1 - decay) * gradient[i];
    moment[i] = mean;
    weight[i] = weight[i] - rate * mean / (sqrt(variance[i]) + 0.01f);
}
