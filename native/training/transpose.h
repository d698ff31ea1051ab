#pragma once

#include <cstddef>
#include <cstring>

namespace {  // compiled for several instruction sets, like simd.h

// to[c][r] = scale · from[r][c], four by four.
inline void transpose(const float* from, size_t from_stride, int rows, int columns, float scale,
                      float* to, size_t to_stride) {
    typedef float Row __attribute__((vector_size(16)));
    auto low = [](Row a, Row b) { return Row{a[0], b[0], a[1], b[1]}; };
    auto high = [](Row a, Row b) { return Row{a[2], b[2], a[3], b[3]}; };
    const int whole_rows = rows / 4 * 4, whole_columns = columns / 4 * 4;
    for (int r = 0; r < whole_rows; r += 4)
        for (int c = 0; c < whole_columns; c += 4) {
            auto read = [&](int i) {
                Row row;
                std::memcpy(&row, from + (r + i) * from_stride + c, sizeof row);
                return row * scale;
            };
            auto write = [&](int i, Row row) {
                std::memcpy(to + (c + i) * to_stride + r, &row, sizeof row);
            };
            const Row x0 = read(0), x1 = read(1), x2 = read(2), x3 = read(3);
            const Row a = low(x0, x2), b = low(x1, x3), y = high(x0, x2), z = high(x1, x3);
            write(0, low(a, b));
            write(1, high(a, b));
            write(2, low(y, z));
            write(3, high(y, z));
        }
    for (int r = whole_columns < columns ? 0 : whole_rows; r < rows; ++r)
        for (int c = r < whole_rows ? whole_columns : 0; c < columns; ++c)
            to[c * to_stride + r] = scale * from[r * from_stride + c];
}

}  // namespace
