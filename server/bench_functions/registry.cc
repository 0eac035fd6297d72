#include "server/bench_functions/registry.h"

#include <c10/util/StringUtil.h>
#include <dlfcn.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace opjudge::bench {
namespace {

constexpr const char* kRebuild = "; build it with this opjudge's bench_function.h and this PyTorch";

std::string Describe(const PluginVersion& version) {
  return c10::str("interface ", version.interface, " and PyTorch ", version.torch_major, ".",
                  version.torch_minor);
}

template <typename EntryPoint>
EntryPoint* Find(void* library, const char* name) {
  return reinterpret_cast<EntryPoint*>(dlsym(library, name));
}

const std::vector<Function>& Open(const std::string& path) {
  if (!std::filesystem::is_regular_file(path)) {
    throw std::runtime_error("does not exist; give --plugin the path of a shared library");
  }
  // Absolute, so that no other folder is searched. It is never closed.
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw std::runtime_error(c10::str("cannot be loaded (", dlerror(), ")", kRebuild));
  }
  auto* read_version = Find<decltype(OpjudgePluginVersion)>(library, "OpjudgePluginVersion");
  if (read_version == nullptr) throw std::runtime_error(c10::str("is not opjudge's", kRebuild));
  PluginVersion version;
  read_version(&version);
  if (version != PluginVersion{}) {
    throw std::runtime_error(c10::str("was built for ", Describe(version), ", not ",
                                      Describe(PluginVersion{}), kRebuild));
  }
  const auto* functions = static_cast<const std::vector<Function>*>(
      Find<decltype(OpjudgePluginFunctions)>(library, "OpjudgePluginFunctions")());
  if (functions->empty()) throw std::runtime_error("has no function; give it a Registration");
  return *functions;
}

// The parser says what is wrong in one line, and then quotes the schema.
std::string_view FlawIn(std::string_view error) {
  error.remove_prefix(std::min(error.find_first_not_of('\n'), error.size()));
  error = error.substr(0, std::min(error.find('\n'), error.find(" here:")));
  return error.substr(0, error.find_last_not_of(" :") + 1);
}

c10::FunctionSchema Parse(std::string_view text) {
  try {
    c10::FunctionSchema schema =
        torch::jit::parseSchema(std::string(text), /*allow_typevars=*/false);
    // No call would ever have this name.
    if (!schema.getNamespace()) throw std::invalid_argument("its name lacks a namespace");
    return schema;
  } catch (const std::exception& error) {
    throw std::runtime_error(c10::str("has the malformed schema `", text, "` (",
                                      FlawIn(error.what()),
                                      "); copy it from torch.ops.NAMESPACE.NAME.default._schema"));
  }
}

}  // namespace

Registry::Registry() { Add(Functions()); }

void Registry::LoadPlugin(const std::string& path) { Add(Open(path)); }

void Registry::Add(const std::vector<Function>& functions) {
  std::map<std::string, Entry, std::less<>> added;
  for (const Function& function : functions) {
    c10::FunctionSchema schema = Parse(function.schema);
    const std::string name = c10::toString(schema.operator_name());
    added.insert_or_assign(name, Entry{function, std::move(schema)});
  }
  added.merge(entries_);
  entries_ = std::move(added);
}

}  // namespace opjudge::bench
