# Single passes over host rows that are no part of a recorded step.


def column_moments(const host_number[:, ::1] X, const double[::1] origin):
    """Count, sum and sum of squares of X - origin, minimum and maximum; NaN is skipped."""
    moments = np.zeros((5, X.shape[1]))
    moments[3], moments[4] = np.inf, -np.inf
    cdef double[:, ::1] m = moments
    cdef Py_ssize_t row = 0, n = X.shape[0], width = X.shape[1]
    with nogil:
        while row + 4 <= n:
            add_moments(4, &X[row, 0], width, &origin[0], &m[0, 0])
            row += 4
        while row < n:
            add_moments(1, &X[row, 0], width, &origin[0], &m[0, 0])
            row += 1
    return moments


cdef inline void add_moments(
    int rows, const host_number* X, Py_ssize_t width, const double* origin, double* out
) noexcept nogil:
    # The five outputs go through a local array, so that the compiler sees that nothing overlaps.
    cdef double local[5][PANEL]
    cdef double x, count, total, squares, low, high, deviation
    cdef Py_ssize_t start, i, n
    cdef int r
    for start from 0 <= start < width by PANEL:
        n = min(width - start, <Py_ssize_t>PANEL)
        for i in range(n):
            count, total, squares, low, high = 0.0, 0.0, 0.0, INFINITY, -INFINITY
            for r in range(rows):
                x = X[r * width + start + i]
                deviation = x - origin[start + i]
                deviation = deviation if x == x else 0.0
                count += 1.0 if x == x else 0.0
                total += deviation
                squares += deviation * deviation
                low = x if x < low else low
                high = x if x > high else high
            local[0][i], local[1][i], local[2][i] = count, total, squares
            local[3][i], local[4][i] = low, high
        for r in range(3):
            for i in range(n):
                out[r * width + start + i] += local[r][i]
        for i in range(n):
            out[3 * width + start + i] = min(out[3 * width + start + i], local[3][i])
        for i in range(n):
            out[4 * width + start + i] = max(out[4 * width + start + i], local[4][i])


cdef enum:
    FLIP_ROWS = 4


cdef inline void flip_rows(
    int rows, const float* on, const float* off, const float* v, const float* factors,
    Py_ssize_t n_hidden, Py_ssize_t n_visible, int columns, int group, float* out,
) noexcept nogil:
    cdef vec product[FLIP_ROWS]
    cdef vec total[FLIP_ROWS]
    cdef vec state[FLIP_ROWS]
    cdef float lanes[LANES]
    cdef vec rise, fall
    cdef Py_ssize_t start = 0, j
    cdef int r
    for r in range(rows):
        total[r] = splat(0.0)
        state[r] = load_first(v + r * n_visible, columns)
    while start < n_hidden:
        for r in range(rows):
            product[r] = splat(1.0)
        for j in range(start, min(start + group, n_hidden)):
            rise, fall = load(factors + 2 * j * LANES), load(factors + (2 * j + 1) * LANES)
            for r in range(rows):
                product[r] = product[r] * (
                    splat(on[r * n_hidden + j]) * if_less(splat(0.5), state[r], fall, rise)
                    + splat(off[r * n_hidden + j])
                )
        for r in range(rows):
            total[r] = total[r] + vlog(product[r])
        start += group
    for r in range(rows):
        store(lanes, total[r])
        memcpy(out + r * n_visible, lanes, columns * sizeof(float))


cdef void flip_columns(
    const float* on, const float* off, const float* v, const float* weights, Py_ssize_t n_rows,
    Py_ssize_t n_hidden, Py_ssize_t n_visible, Py_ssize_t column, float* factors, float* out,
) noexcept nogil:
    cdef int columns = min(n_visible - column, <Py_ssize_t>LANES)
    cdef unsigned int before = flush_denormals()
    cdef float lanes[LANES]
    cdef vec w, largest = splat(0.01)
    cdef Py_ssize_t j, row = 0
    for j from 0 <= j < n_hidden by LANES:
        transpose_square(
            weights + column * n_hidden + j, n_hidden, columns, n_hidden - j,
            factors + 2 * j * LANES, 2 * LANES,
        )
    for j in range(n_hidden):
        w = load(factors + 2 * j * LANES)
        largest = vmax(largest, vabs(w))
        store(factors + 2 * j * LANES, vexp(w))
        store(factors + (2 * j + 1) * LANES, vexp(-w))
    # One logarithm serves as many factors as float32 can multiply.
    store(lanes, largest)
    cdef int group = max(1, <int>(80.0 / fold(True, 0.0, lanes, LANES)))
    while row < n_rows:
        if row + FLIP_ROWS <= n_rows:
            flip_rows(
                FLIP_ROWS, on + row * n_hidden, off + row * n_hidden, v + row * n_visible + column,
                factors, n_hidden, n_visible, columns, group, out + row * n_visible + column,
            )
            row += FLIP_ROWS
        else:
            flip_rows(
                1, on + row * n_hidden, off + row * n_hidden, v + row * n_visible + column,
                factors, n_hidden, n_visible, columns, group, out + row * n_visible + column,
            )
            row += 1
    restore_denormals(before)


def flip_gains(
    const float[:, ::1] on, const float[:, ::1] off, const float[:, ::1] v,
    const float[:, ::1] weights, int n_threads,
):
    """sum_j log(off_j + on_j exp(+-w_ij)) for each row and unit i: minus where v_i is 1.

    With on = sigmoid(field) and off = 1 - on, this is what flipping v_i adds to the hidden
    units' log-normaliser. It holds for |w| <= 80.
    """
    cdef Py_ssize_t n_rows = v.shape[0], n_visible = v.shape[1], n_hidden = on.shape[1], strip
    gains = np.empty((n_rows, n_visible), np.float32)
    cdef float[:, ::1] out = gains
    cdef float[:, ::1] factors = np.empty((n_threads, 2 * LANES * (n_hidden + LANES)), np.float32)
    for strip in prange(ceil_div(n_visible, LANES), nogil=True, num_threads=n_threads):
        flip_columns(
            &on[0, 0], &off[0, 0], &v[0, 0], &weights[0, 0], n_rows, n_hidden, n_visible,
            strip * LANES, &factors[threadid(), 0], &out[0, 0],
        )
    return gains
