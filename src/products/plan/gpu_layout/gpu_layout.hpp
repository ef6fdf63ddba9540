#pragma once

#include "products/plan/panels/panels.hpp"

namespace sparsa::detail::planning {

/// Combines the passes of `split` into a layout. `panels` is null if the split has no segments.
std::unique_ptr<Layout> make_gpu_layout(const PanelSplit& split, std::unique_ptr<ProductPass> rows,
                                        std::unique_ptr<ProductPass> panels, Type vector_type);

}  // namespace sparsa::detail::planning
