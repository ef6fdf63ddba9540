// The whole public interface of Sparsa.
#pragma once

#include "sparsa/algorithms/solve.hpp"
#include "sparsa/core/error.hpp"
#include "sparsa/core/scalar.hpp"
#include "sparsa/core/type.hpp"
#include "sparsa/core/version.hpp"
#include "sparsa/device/array.hpp"
#include "sparsa/device/device.hpp"
#include "sparsa/formats/block_matrix.hpp"
#include "sparsa/formats/convert.hpp"
#include "sparsa/formats/matrix.hpp"
#include "sparsa/io/files.hpp"
#include "sparsa/io/picture.hpp"
#include "sparsa/products/blocks.hpp"
#include "sparsa/products/multiply.hpp"
#include "sparsa/products/plan.hpp"
