// Counts the connected components of an undirected graph by label propagation. Each vertex takes the minimum label
// of its neighbors, and only vertices whose label changed propagate it in the next round.
#include <iostream>
#include <numeric>
#include <sparsa/sparsa.hpp>

int main(int argc, char** argv) {
  if (argc != 2) return std::cerr << "usage: components GRAPH\n", 2;
  const auto device = sparsa::Device::best();
  const sparsa::Matrix graph = sparsa::read(argv[1], device);
  std::vector<std::int64_t> vertices(graph.shape().rows);
  std::iota(vertices.begin(), vertices.end(), 0);
  const sparsa::Vector initial_labels(sparsa::Array::copy_of(vertices, device), INT64_MAX);

  const sparsa::Semiring min_label{sparsa::ops::minimum,
                                   [](const auto& /*weight*/, const auto& label) { return label; }};
  sparsa::Vector labels = initial_labels.to_dense();
  for (sparsa::Vector changed = initial_labels; sparsa::count(changed) > 0;) {
    changed = update(labels, multiply(transposed(graph), changed, min_label), sparsa::ops::minimum).values;
  }
  std::cout << sparsa::reduce(std::equal_to<>(), {labels, initial_labels}, sparsa::ops::plus).as<std::int64_t>()
            << '\n';
}
