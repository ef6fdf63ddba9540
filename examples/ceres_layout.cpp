// Builds a BlockMatrix from a Jacobian in Ceres's layout: lists of blocks and of each row's cells, and one value array.
#include <iostream>
#include <sparsa/sparsa.hpp>

// The structs below mirror Ceres's CompressedRowBlockStructure, which is not in its public headers.
struct Block {
  int size;
  int position;
};
struct Cell {
  int block_id;
  int position;
};
struct CompressedRow {
  Block block;
  std::vector<Cell> cells;
};
struct Structure {
  std::vector<Block> cols;
  std::vector<CompressedRow> rows;
};

sparsa::BlockMatrix from_ceres(const Structure& structure, const double* values, int value_count) {
  std::vector<int> row_sizes, column_sizes, rows, columns, positions;
  column_sizes.reserve(structure.cols.size());
  for (const Block& block : structure.cols) column_sizes.push_back(block.size);
  for (const CompressedRow& row : structure.rows) {
    for (const Cell& cell : row.cells) {
      rows.push_back(static_cast<int>(row_sizes.size()));
      columns.push_back(cell.block_id);
      positions.push_back(cell.position);
    }
    row_sizes.push_back(row.block.size);
  }
  return {row_sizes, column_sizes, {rows, columns, positions}, sparsa::Array::view(values, value_count)};
}

int main() {
  const Structure structure{{{2, 0}, {1, 2}, {2, 3}}, {{{2, 0}, {{0, 0}, {2, 5}}}, {{1, 2}, {{1, 4}}}}};
  std::vector<double> values{1, 2, 3, 4, 5, 6, 7, 8, 9};
  const auto device = sparsa::Device::best();
  auto jacobian = from_ceres(structure, values.data(), 9).to(device);

  values[4] = 2;  // Each minimizer step changes the values but not the structure.
  jacobian.update_values(values);

  const auto b = sparsa::Array::copy_of({1.0, 1.0, 10.0}, device);
  const auto step = sparsa::Array::zeros(jacobian.type(), 5, device);
  const auto result = sparsa::solve::cgnr(jacobian, b, step, {.damping = sparsa::Array::copy_of(std::vector(5, 1.0))});
  std::cout << name_of(result.reason) << ' ' << step.to_vector<double>()[2] << '\n';  // converged 4
}
