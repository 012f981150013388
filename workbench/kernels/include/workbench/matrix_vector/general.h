// A general m by n matrix, full or banded: what LAYOUT and TRANS mean for the stored matrix.
#pragma wb let HEIGHT = m if LAYOUT == row else n, WIDTH = n if LAYOUT == row else m
#pragma wb let X_LENGTH = n if TRANS == no else m, Y_LENGTH = m if TRANS == no else n
#pragma wb let ACROSS = (LAYOUT == row) != (TRANS == no)
#pragma wb let CONJUGATE_ALONG = TRANS == conjugate, CONJUGATE_ACROSS = TRANS == conjugate
#pragma wb let LOWER = 0, OWN_DIAGONAL = 0, SYMMETRIC = 0
#pragma wb in x[n] if TRANS == no
#pragma wb in x[m] if TRANS != no
#pragma wb out y[m] if TRANS == no
#pragma wb out y[n] if TRANS != no

#include <workbench/matrix_vector/stored.h>
#include <workbench/matrix_vector/update.h>
