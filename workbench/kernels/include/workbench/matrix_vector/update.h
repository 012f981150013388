// The operands of y = alpha A x + beta y. With strides or offsets, a vector's buffer ends at the
// last element in use. y must be given if beta uses it, or if it has gaps to keep.
#pragma wb let IN_PLACE = 0
#pragma wb arg alpha = 1, beta = 0, y_offset = 0, incy = 1
#pragma wb require y_offset >= 0, incy != 0
#pragma wb in x[x_offset + (X_LENGTH - 1) * abs(incx) + 1] if x_offset != 0 || abs(incx) != 1
#pragma wb inout y[y_offset + (Y_LENGTH - 1) * abs(incy) + 1] \
    if beta != 0 || y_offset != 0 || abs(incy) != 1
