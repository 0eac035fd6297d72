#include "client/cpp/verdict_file.h"

#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <system_error>

#include "common/file_descriptor.h"
#include "rapidjson/document.h"

namespace opjudge {
namespace {

Output ToOutput(const rapidjson::Value& fields) {
  Output output{fields["dtype"].GetString()};
  for (const auto& size : fields["shape"].GetArray()) output.shape.push_back(size.GetInt64());
  for (const auto& metric : fields["metrics"].GetObject()) {
    output.metrics[metric.name.GetString()] =
        metric.value.IsNull() ? NAN : metric.value.GetDouble();
  }
  return output;
}

Verdict ToVerdict(std::string& line) {
  rapidjson::Document fields;
  if (fields.ParseInsitu<rapidjson::kParseFullPrecisionFlag>(line.data()).HasParseError()) {
    throw std::runtime_error("the agent's verdicts are damaged; check the room in TMPDIR");
  }
  const auto text = [&](const char* key) {
    return fields.HasMember(key) ? fields[key].GetString() : "";
  };
  Verdict verdict{text("id"),
                  fields["rank"].GetUint(),
                  fields["step"].GetUint64(),
                  text("op"),
                  text("phase"),
                  text("status"),
                  text("cause"),
                  text("reason"),
                  text("overflow")};
  for (const auto& output : fields["outputs"].GetArray())
    verdict.outputs.push_back(ToOutput(output));
  return verdict;
}

}  // namespace

VerdictFile::VerdictFile() : path_(std::filesystem::temp_directory_path() / "opjudge-XXXXXX") {
  if (!FileDescriptor(mkstemp(path_.data())).valid()) {
    throw std::system_error(errno, std::generic_category(), "cannot create a file in TMPDIR");
  }
  lines_.open(path_);
}

void VerdictFile::Unlink() {
  if (!path_.empty()) unlink(path_.c_str());
  path_.clear();
}

const std::vector<Verdict>& VerdictFile::Read() {
  lines_.clear();
  for (std::string piece; std::getline(lines_, piece);) {
    partial_line_ += piece;
    if (lines_.eof()) break;
    verdicts_.push_back(ToVerdict(partial_line_));
    partial_line_.clear();
  }
  return verdicts_;
}

}  // namespace opjudge
