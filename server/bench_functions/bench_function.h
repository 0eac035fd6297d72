// How to write the reference for an operator that the server's libtorch cannot run. This is the
// only header of opjudge's that a plugin needs, and all of it is inline. It brings a tensor's
// methods; a function such as at::cat needs its own header, <ATen/ops/cat.h>.
//
//   Outputs Swish(const Call& call) {
//     const at::Tensor x = call.Tensor("x");
//     return {{x * x.sigmoid(), call.DtypeOf("x")}};
//   }
//
//   const Registration kRegistered{{
//       {"vendor::swish(Tensor x) -> Tensor", Swish, Arithmetic::kMath},
//   }};
//
// One function gives the reference, the baseline and the jittered runs. It gets every float tensor
// in one working type, float or double, and computes in that type. It takes its devices from its
// arguments, keeps no state, and writes only to arguments that the schema marks as written.
#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <torch/headeronly/version.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace opjudge::bench {

// Thrown for a mode that the function does not cover, or arguments that contradict each other. The
// call gets a skip with this text, which names the mode: "sparse_mode 9".
class NotCovered : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The arguments, by their names in the function's schema, with its defaults filled in. An unknown
// name throws, except that `Has` and the readers that allow None take it for None.
class Call {
 public:
  virtual const c10::IValue& operator[](std::string_view name) const = 0;

  // Whether the schema has the argument, and it is neither None nor an undefined tensor.
  virtual bool Has(std::string_view name) const = 0;
  // As the device had it: of a tensor, of a list's first tensor, or the value of a dtype argument.
  virtual c10::ScalarType DtypeOf(std::string_view name) const = 0;
  virtual bool RequiresGrad(std::string_view name) const = 0;

  virtual c10::ScalarType working_type() const = 0;
  // For an intermediate result that an honest kernel keeps in `dtype`. In the baseline this rounds
  // it, and otherwise it does nothing. The result is in the working type.
  virtual at::Tensor Round(const at::Tensor& value, c10::ScalarType dtype) const = 0;

  // What the device returned, in its own dtype; undefined if nothing. Where several answers are
  // right, a function that finds this one valid returns it.
  virtual at::Tensor Claimed(std::size_t result) const = 0;
  // The same for an argument's value after the call.
  virtual at::Tensor ClaimedArgument(std::string_view name) const = 0;

  // Undefined for None.
  at::Tensor Tensor(std::string_view name) const {
    return Has(name) ? (*this)[name].toTensor() : at::Tensor();
  }
  // These give nothing, or false, for None.
  std::vector<at::Tensor> Tensors(std::string_view name) const {
    return Has(name) ? (*this)[name].toTensorVector() : std::vector<at::Tensor>();
  }
  std::vector<int64_t> Integers(std::string_view name) const {
    return Has(name) ? (*this)[name].toIntVector() : std::vector<int64_t>();
  }
  bool Flag(std::string_view name) const { return Has(name) && (*this)[name].toBool(); }

  double Real(std::string_view name) const { return (*this)[name].toScalar().toDouble(); }
  int64_t Integer(std::string_view name) const { return (*this)[name].toInt(); }
  std::string_view Text(std::string_view name) const { return (*this)[name].toStringView(); }

 protected:
  ~Call() = default;
};

struct Output {
  // A tensor, or a list of them. Left as None, the output is opaque and never compared.
  c10::IValue value;
  // What the device should return, if the value is a float. It may also return a wider float.
  std::optional<c10::ScalarType> dtype;
  // If defined, true at the elements that the device may leave as it likes. It is broadcast.
  at::Tensor opaque_where;
};

// One for each return of the schema.
using Outputs = std::vector<Output>;

// How far off an honest kernel's floats may be. Integers are always exact.
enum class Arithmetic : std::uint8_t {
  kExact,
  kCast,
  // A few IEEE operations on each element.
  kPointwise,
  // Pointwise, through math functions that may be a few steps off.
  kMath,
  // As kMath, where a function near -1 is added to 1, as in GELU.
  kCancellingMath,
  kSum,
  kNormalization,
  kProduct,
  kConvolution,
  // Products with results rounded between them: attention, recurrent cells.
  kFusedProducts,
};

struct Function {
  // The newest form, with a default for each argument that older forms lack. Those may also have
  // fewer returns.
  std::string_view schema;
  Outputs (*compute)(const Call& call);
  Arithmetic arithmetic;
};

// What one library, the worker or a plugin, has registered.
__attribute__((visibility("hidden"))) inline std::vector<Function>& Functions() {
  static std::vector<Function> functions;
  return functions;
}

// A constant of this type, at namespace scope, registers its functions.
struct __attribute__((visibility("hidden"))) Registration {
  explicit Registration(const std::vector<Function>& functions) {
    Functions().insert(Functions().end(), functions.begin(), functions.end());
  }
};

// Changes with this header's binary interface. A plugin must also match the server's PyTorch.
inline constexpr int kInterfaceVersion = 1;

struct PluginVersion {
  int interface = kInterfaceVersion;
  int torch_major = TORCH_VERSION_MAJOR;
  int torch_minor = TORCH_VERSION_MINOR;

  bool operator==(const PluginVersion&) const = default;
};

}  // namespace opjudge::bench

// How the worker finds its way into a plugin.
extern "C" {
__attribute__((used, visibility("default"))) inline void OpjudgePluginVersion(
    opjudge::bench::PluginVersion* version) {
  *version = {};
}
__attribute__((used, visibility("default"))) inline const void* OpjudgePluginFunctions() {
  return &opjudge::bench::Functions();
}
}
