#include "server/bench_functions/registry.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace opjudge::bench {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

Registry RegistryOf(std::string_view schema) {
  Functions() = {{schema, nullptr, Arithmetic::kExact}};
  return {};
}

TEST(RegistryTest, NamesAnOperatorWithItsOverload) {
  const Registry registry = RegistryOf("vendor::swish.out(Tensor x, *, Tensor(a!) out) -> ()");
  EXPECT_TRUE(registry.entries().contains("vendor::swish.out"));
}

TEST(RegistryTest, SaysInOneLineWhatIsWrongWithASchema) {
  for (const auto& [schema, flaw] : {
           std::pair("swish(Tensor x) -> Tensor", "(its name lacks a namespace)"),
           std::pair("vendor::swish(Tensor x)", "(expected arrow but found 'eof')"),
           std::pair("vendor::swish(double x) -> Tensor", "Use `float` instead of `double`"),
       }) {
    EXPECT_THAT([&] { return RegistryOf(schema); },
                ::testing::ThrowsMessage<std::runtime_error>(
                    AllOf(HasSubstr(schema), HasSubstr(flaw), Not(HasSubstr("\n")))));
  }
}

}  // namespace
}  // namespace opjudge::bench
