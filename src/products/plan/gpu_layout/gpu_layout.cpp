#include "products/plan/gpu_layout/gpu_layout.hpp"

#include <fmt/format.h>

#include "device/program.hpp"
#include "device/workspace.hpp"

namespace sparsa::detail::planning {
namespace {

/// The general GPU layout: an optional pass over column panels, followed by a pass over whole rows.
class GpuLayout final : public Layout {
 public:
  GpuLayout(const PanelSplit& split, std::unique_ptr<ProductPass> rows, std::unique_ptr<ProductPass> panels,
            Type vector_type)
      : rows_(std::move(rows)),
        panels_(std::move(panels)),
        hot_columns_(split.hot_columns),
        panel_count_(split.panel_count),
        stages_panels_(split.stages_panels()),
        workspace_start_(split.workspace_start),
        workspace_size_(split.workspace_size()) {
    // The workspace is allocated here, so that nbytes() includes it before the first product.
    std::ignore = workspace_.lease(split.rows.device(), vector_type, workspace_size_);
  }

  void multiply(const Product& product) const override {
    if (!panels_) return rows_->multiply(product, {});
    const Device& device = product.device();
    const auto lease = workspace_.lease(device, product.type(), workspace_size_);
    const Array workspace = lease.memory.to(device);
    const int64_t hot_count = hot_columns_.size();
    if (hot_count > 0) {
      const Kernel& gather = gathers_.get(product.type(), [&] {
        return Program(device, kernels::gather, {{{"Element", product.type()}, {"Position", Type::int32}}})
            .kernel("gather");
      });
      gather.for_each(device, hot_count, product.x, product.x.stride(), hot_columns_, workspace);
    }
    panels_->multiply(product.with_operands(1, product.x, 0, workspace.slice(hot_count, workspace_size_ - hot_count)),
                      {workspace_start_, workspace.slice(0, hot_count), hot_count, false});
    rows_->multiply(product, {workspace_start_, workspace, hot_count, true, stages_panels_});
  }

  std::vector<PackedValues*> values() override {
    if (!panels_) return {&rows_->values};
    return {&rows_->values, &panels_->values};
  }

  void unpack(const UnpackedEntries& entries) const override {
    const Device& device = entries.rows.device();
    const SlotCoordinates row_slots = rows_->locate_slots(device);
    if (panels_) {
      const Program program(device, kernels::split_panels);
      const SlotCoordinates panel_slots = panels_->locate_slots(device);
      const Array segment_rows = Array::zeros(Type::int32, workspace_size_ - hot_columns_.size(), device);
      for (const SlotCoordinates& slots : {row_slots, panel_slots}) {
        program.for_each("restore_columns", slots.rows.size(), slots.rows, slots.columns, workspace_start_,
                         hot_columns_, hot_columns_.size(), segment_rows);
      }
      program.for_each("restore_rows", panel_slots.rows.size(), panel_slots.rows, segment_rows, segment_rows.size());
      panels_->values.unpack(panel_slots.rows, panel_slots.columns, entries);
    }
    rows_->values.unpack(row_slots.rows, row_slots.columns, entries);
  }

  [[nodiscard]] int64_t nbytes() const override {
    return rows_->nbytes() + (panels_ ? panels_->nbytes() : 0) + hot_columns_.nbytes() + workspace_.nbytes();
  }

  [[nodiscard]] std::string describe() const override {
    std::string text = rows_->describe() + ", " + rows_->values.describe();
    if (panels_) text += fmt::format(", {} column panel{}", panel_count_, panel_count_ > 1 ? "s" : "");
    if (hot_columns_.size() > 0) text += fmt::format(" with {} hot columns", hot_columns_.size());
    return text;
  }

 private:
  std::unique_ptr<ProductPass> rows_;
  std::unique_ptr<ProductPass> panels_;
  Array hot_columns_;
  int64_t panel_count_;
  bool stages_panels_;
  int64_t workspace_start_;
  int64_t workspace_size_;
  Workspace workspace_;
  KernelMemo<Type> gathers_;
};

}  // namespace

std::unique_ptr<Layout> make_gpu_layout(const PanelSplit& split, std::unique_ptr<ProductPass> rows,
                                        std::unique_ptr<ProductPass> panels, Type vector_type) {
  return std::make_unique<GpuLayout>(split, std::move(rows), std::move(panels), vector_type);
}

}  // namespace sparsa::detail::planning
