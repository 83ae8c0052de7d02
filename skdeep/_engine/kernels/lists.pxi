# From a left operand to lists of its non-zeros, where that repays the work.
#
# A segment is up to DEPTH consecutive entries of one row. A long one that is mostly 1 is listed as
# x - 1, and the right operand's column sums make up the difference. That changes the last bits, so
# it is decided by the segment's own values alone.


cdef inline bint is_mostly_one(int others, int depth) noexcept nogil:
    return 3 * others <= depth


cdef inline int count_others(const float* x, int n) noexcept nogil:
    """How many of n entries of one panel's row are not 1."""
    cdef int i, others = 0
    for i from 0 <= i < n by LANES:
        others += count_nonzero(first_lanes(load(x + i) - splat(1.0), n - i))
    return others


cdef inline bint has_column_of_ones(const float* x, int depth) noexcept nogil:
    """Whether any of LANES columns of a panel is mostly 1."""
    cdef vec others = splat(0.0)
    cdef int start, k
    for start from 0 <= start < depth by 16:
        for k in range(start, min(start + 16, depth)):
            others = others + if_less(
                vabs(load(x + k * PANEL) - splat(1.0)), splat(1e-30), splat(0.0), splat(1.0)
            )
        if not count_nonzero(if_less(others, splat(depth // 3 + 1), splat(1.0), splat(0.0))):
            return False
    return True


cdef bint may_invert(
    const Matrix* left, bint transposed, Py_ssize_t first, Py_ssize_t last
) noexcept nogil:
    """False only if no segment of rows [first, last) is mostly 1."""
    cdef Py_ssize_t inners = left.rows if transposed else left.columns, inner, row
    cdef int depth, others
    for inner from 0 <= inner < inners by DEPTH:
        depth = min(inners - inner, <Py_ssize_t>DEPTH)
        if depth < PANEL:
            break
        if transposed:
            for row from first - first % LANES <= row < last by LANES:
                if has_column_of_ones(address(left, inner, row), depth):
                    return True
            continue
        for row in range(first, last):
            others = count_others(address(left, row, inner), PANEL)
            if is_mostly_one(others, depth):
                others += count_others(address(left, row, inner + PANEL), depth - PANEL)
                if is_mostly_one(others, depth):
                    return True
    return False


cdef float density(const Matrix* m) noexcept nogil:
    """The share of non-zero entries, from a few rows."""
    cdef Py_ssize_t n = min(m.rows, 3), i, row, column, count = 0
    for i in range(n):
        row = (2 * i + 1) * m.rows // (2 * n)
        for column from 0 <= column < m.columns by LANES:
            count += count_nonzero(
                load_first(address(m, row, column), min(m.columns - column, <Py_ssize_t>LANES))
            )
    return <float>count / (n * m.columns)


cdef bint lists_pay(const Matrix* left, bint transposed, float vectors) noexcept nogil:
    """Compare the cycles that one row of the product takes each way, per inner index."""
    cdef Py_ssize_t rows = left.columns if transposed else left.rows
    cdef Py_ssize_t depth = min(left.rows if transposed else left.columns, <Py_ssize_t>DEPTH)
    cdef float panels = max(1.0, vectors * LANES / PANEL)
    cdef float dense = vectors * (0.55 if rows >= 4 else 1.0)
    cdef float overhead = panels * 24 / depth + (8.0 if transposed else 4.0) / LANES
    if overhead >= dense:
        return False
    return overhead + density(left) * (0.65 * vectors + 0.8 * panels) < dense


cdef inline int64_t list_span(
    const float* x, float origin, int n, int position, Nonzeros lists, int64_t count
) noexcept nogil:
    cdef uvec at = lane_numbers() + usplat(position)
    cdef vec shift = splat(origin), rest
    cdef int i, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        count += append_nonzero(
            load(x + i) - shift, at, lists.values + count, lists.positions + count
        )
        at = at + usplat(LANES)
    if whole < n:
        rest = first_lanes(load(x + whole) - shift, n - whole)
        count += append_nonzero(rest, at, lists.values + count, lists.positions + count)
    return count


cdef inline int64_t list_segment(
    const float* x, Py_ssize_t panel_stride, int depth, float origin, Nonzeros lists, int64_t count
) noexcept nogil:
    if depth < PANEL:
        return list_span(x, origin, depth, 0, lists, count)
    count = list_span(x, origin, PANEL, 0, lists, count)
    if depth == DEPTH:
        return list_span(x + panel_stride, origin, PANEL, PANEL, lists, count)
    return list_span(x + panel_stride, origin, depth - PANEL, PANEL, lists, count)


cdef bint list_nonzeros(
    const Matrix* matrix, bint transposed, Py_ssize_t first, Py_ssize_t last, bint invertible,
    float* scratch, Nonzeros lists,
) noexcept nogil:
    """List the segments of rows [first, last). Returns whether any is listed as x - 1."""
    cdef Matrix left = matrix[0]  # a copy, so that the compiler sees that no store changes it
    cdef Py_ssize_t rows = left.columns if transposed else left.rows
    cdef Py_ssize_t inners = left.rows if transposed else left.columns, inner, row
    cdef Py_ssize_t stride = PANEL if transposed else left.panel_stride
    cdef int64_t count = 0, start
    cdef const float* x
    cdef bint inverts = False
    cdef int depth, k
    for inner from 0 <= inner < inners by DEPTH:
        depth = min(inners - inner, <Py_ssize_t>DEPTH)
        for row in range(first, last):
            if transposed and (row == first or row % LANES == 0):
                for k from 0 <= k < depth by LANES:
                    transpose_square(
                        address(&left, inner + k, row - row % LANES), PANEL, depth - k, LANES,
                        scratch + k, DEPTH,
                    )
            x = scratch + row % LANES * DEPTH if transposed else address(&left, row, inner)
            start, count = count, list_segment(x, stride, depth, 0.0, lists, count)
            lists.starts[row], lists.origins[row] = start, 0.0
            if (
                is_mostly_one(depth - (count - start), depth) and invertible and depth >= PANEL
                and is_mostly_one(
                    count_others(x, PANEL) + count_others(x + stride, depth - PANEL), depth
                )
            ):
                count = list_segment(x, stride, depth, 1.0, lists, start)
                lists.origins[row], inverts = 1.0, True
        lists.starts[last] = count
        lists.starts += rows + 1
        lists.origins += rows + 1
    return inverts


cdef Py_ssize_t list_bytes(Py_ssize_t rows, Py_ssize_t inners) noexcept nogil:
    return 8 * (2 * ceil_div(inners, DEPTH) * (rows + 1) + rows * inners + LANES)


cdef void prepare_lists(
    const Worker* worker, const Statement* s, const Term* terms, Py_ssize_t first, Py_ssize_t last,
    float vectors, Nonzeros* lists,
) noexcept nogil:
    """Choose the dense or the sparse loop for each term, and list its non-zeros if need be."""
    cdef char* room = worker.lists
    cdef const Matrix* left
    cdef Nonzeros* mine
    cdef Py_ssize_t inners, segments
    cdef bint transposed, invertible = s.columns >= PANEL
    cdef int t
    for t in range(s.n_terms):
        if terms[t].sparse_feed >= 0 or takes_dots(worker, s, terms):
            continue
        left, transposed = &worker.matrices[terms[t].left], terms[t].left_transposed
        mine, inners = lists + t, left.rows if transposed else left.columns
        segments = ceil_div(inners, DEPTH) * (s.rows + 1)
        mine.starts = <int64_t*>room
        mine.origins = <float*>(mine.starts + segments)
        mine.values = mine.origins + segments
        mine.positions = <int32_t*>(mine.values + s.rows * inners + LANES)
        room += list_bytes(s.rows, inners)
        mine.listed = lists_pay(left, transposed, vectors) or (
            invertible and may_invert(left, transposed, first, last)
        )
        if mine.listed:
            mine.inverts = list_nonzeros(
                left, transposed, first, last, invertible, worker.packed, mine[0]
            )
