# Rows in and out of a program, converted and scaled on the way.

ctypedef fused host_number:
    float
    double
    uint8_t
    int64_t


cdef inline bint load_span(
    const host_number* x, const Feed* feed, Py_ssize_t column, int n, float* out
) noexcept nogil:
    """Convert n values. Returns whether one was NaN, or so large that a product could overflow."""
    cdef const double* offset = feed.offset
    cdef const double* gain = feed.gain
    cdef int i, odd = 0
    x += column
    if offset == NULL:
        for i in range(n):
            out[i] = <float>x[i]
    else:
        for i in range(n):
            out[i] = <float>((x[i] - offset[column + i]) * gain[column + i])
    for i in range(n):
        odd |= not (fabsf(out[i]) < <float>1e15)
    if feed.clip:
        for i from 0 <= i < n by LANES:
            store(out + i, vmin(splat(1.0), vmax(splat(0.0), load(out + i))))
    return odd


cdef inline bint load_row(
    const host_number* x, const Feed* feed, const Matrix* target, Py_ssize_t row
) noexcept nogil:
    cdef Py_ssize_t column, whole = target.columns - target.columns % PANEL
    cdef bint odd = False
    for column from 0 <= column < whole by PANEL:
        odd |= load_span(x, feed, column, PANEL, address(target, row, column))
    return odd | load_span(x, feed, whole, target.columns - whole, address(target, row, whole))


cdef inline Py_ssize_t host_row(const Feed* feed, Py_ssize_t position) noexcept nogil:
    # A last, short batch is filled with copies of the last row.
    position = min(position, feed.length - 1)
    return position if feed.order == NULL else feed.order[position]


cdef void load_rows(
    Worker* worker, const Feed* feed, const Matrix* target, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    cdef Py_ssize_t start = worker.step * target.rows, row, source, at
    cdef const char* x
    for row in range(first, last):
        source = host_row(feed, start + row)
        if feed.pointers != NULL:
            load_row(feed.background, feed, target, row)
            for at in range(feed.pointers[source], feed.pointers[source + 1]):
                address(target, row, feed.indices[at])[0] = (<const float*>feed.data)[at]
            continue
        if feed.order != NULL:
            # Shuffled rows defeat the hardware's prefetcher.
            x = feed.data + host_row(feed, start + row + 2) * feed.row_bytes
            for at in range(0, min(feed.row_bytes, 4096), 64):
                prefetch(x + at)
        x = feed.data + source * feed.row_bytes
        if feed.code == b"f":
            worker.saw_odd_value |= load_row(<const float*>x, feed, target, row)
        elif feed.code == b"d":
            worker.saw_odd_value |= load_row(<const double*>x, feed, target, row)
        elif feed.code == b"B":
            worker.saw_odd_value |= load_row(<const uint8_t*>x, feed, target, row)
        else:
            worker.saw_odd_value |= load_row(<const int64_t*>x, feed, target, row)


cdef inline void store_row(
    host_number* out, const Feed* feed, const Matrix* source, Py_ssize_t row
) noexcept nogil:
    cdef const double* offset = feed.offset
    cdef const double* gain = feed.gain
    cdef Py_ssize_t column, i, n
    cdef const float* x
    for column from 0 <= column < source.columns by PANEL:
        x = address(source, row, column)
        n = min(source.columns - column, <Py_ssize_t>PANEL)
        if offset == NULL:
            for i in range(n):
                out[column + i] = <host_number>x[i]
        else:
            for i in range(n):
                out[column + i] = <host_number>(x[i] * gain[column + i] + offset[column + i])


cdef void store_rows(
    const Worker* worker, const Feed* feed, const Matrix* source, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    cdef Py_ssize_t start = worker.step * source.rows, row
    cdef char* out
    for row in range(first, min(last, feed.length - start)):
        out = feed.data + (start + row) * feed.row_bytes
        if feed.code == b"f":
            store_row(<float*>out, feed, source, row)
        elif feed.code == b"d":
            store_row(<double*>out, feed, source, row)
        else:
            store_row(<uint8_t*>out, feed, source, row)
