// Right: European calls and puts by Black-Scholes; the expect takes the puts from put-call parity.
#pragma wb size n = 4096
#pragma wb arg rate = 0.03, vol = 0.25
#pragma wb require 0 <= rate <= 0.2 and 0.05 <= vol <= 1
#pragma wb in spot[n], strike[n], years[n]
#pragma wb out call[n], put[n]
#pragma wb init spot = rng.uniform(5, 30, n)
#pragma wb init strike = rng.uniform(1, 100, n)
#pragma wb init years = rng.uniform(0.25, 10, n)
#pragma wb launch global = n
#pragma wb expect call = (lambda N, d, s: spot * N(d) \
    - strike * np.exp(-rate * years) * N(d - s))( \
    np.vectorize(lambda z: 0.5 * __import__("math").erfc(-z / 2 ** 0.5)), \
    (np.log(spot / strike) + (rate + vol ** 2 / 2) * years) / (vol * np.sqrt(years)), \
    vol * np.sqrt(years))
#pragma wb expect put = call - spot + strike * np.exp(-rate * years)

float normal_cdf(float z) { return 0.5f * erfc(-z * M_SQRT1_2_F); }

__kernel void price(float rate, float vol, __global const float *spot,
                    __global const float *strike, __global const float *years,
                    __global float *call, __global float *put) {
    const int i = get_global_id(0);
    const float s = spot[i], t = years[i], spread = vol * sqrt(t);
    const float discounted = strike[i] * exp(-rate * t);
    const float d1 = log(s / discounted) / spread + 0.5f * spread, d2 = d1 - spread;
    call[i] = s * normal_cdf(d1) - discounted * normal_cdf(d2);
    put[i] = discounted * normal_cdf(-d2) - s * normal_cdf(-d1);
}
