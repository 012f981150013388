// Right: Doppler velocity from the phase of the lag-one autocorrelation of 16-bit I/Q samples.
#pragma wb size gates = 1000, pulses = 32
#pragma wb arg nyquist = 26.5
#pragma wb require pulses >= 2
#pragma wb in iq[gates, pulses, 2]
#pragma wb out velocity[gates]
#pragma wb launch global = gates
#pragma wb expect velocity = (lambda z: nyquist / np.pi * np.angle( \
    (z[:, 1:] * z[:, :-1].conj()).sum(1)))(iq[..., 0] + 1j * iq[..., 1].astype(float))

__kernel void pulse_pair(int pulses, float nyquist, __global const short2 *iq,
                         __global float *velocity) {
    const int gate = get_global_id(0);
    long re = 0, im = 0;
    for (int p = 1; p < pulses; p++) {
        const long2 a = convert_long2(iq[gate * pulses + p]);
        const long2 b = convert_long2(iq[gate * pulses + p - 1]);
        re += a.x * b.x + a.y * b.y;
        im += a.y * b.x - a.x * b.y;
    }
    velocity[gate] = nyquist * atan2pi((float)im, (float)re);
}
