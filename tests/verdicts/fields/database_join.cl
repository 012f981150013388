// Right: for each order, the row of its customer among sorted 64-bit keys, or -1.
#pragma wb size customers = 3000, n = 8000
#pragma wb in key[customers], orders[n]
#pragma wb out match[n]
#pragma wb init key = np.cumsum(rng.integers(1, 4, customers)) - customers
#pragma wb launch global = n
#pragma wb expect match = np.where(np.isin(orders["customer"], key), \
    np.searchsorted(key, orders["customer"]), -1)

typedef struct {
    long customer;
    float amount;
    short region;
} Order;

__kernel void join(int customers, __global const long *key, __global const Order *orders,
                   __global int *match) {
    const int i = get_global_id(0);
    const long wanted = orders[i].customer;
    int low = 0, high = customers;
    while (low < high) {
        const int middle = low + (high - low) / 2;
        if (key[middle] < wanted) low = middle + 1;
        else high = middle;
    }
    match[i] = low < customers && key[low] == wanted ? low : -1;
}
