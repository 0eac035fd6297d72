workspace(name = "opjudge")

load("//third_party/conda:cuda.bzl", "cuda_repository")
load("//third_party/conda:repository.bzl", "conda_repository")

conda_repository(name = "conda")

cuda_repository(name = "cuda")

# Bazel asks for these three although a C++ build barely uses them. The stand-ins keep it offline.
local_repository(
    name = "bazel_skylib",
    path = "third_party/bazel/bazel_skylib",
)

local_repository(
    name = "rules_cc",
    path = "third_party/bazel/rules_cc",
)

local_repository(
    name = "rules_python",
    path = "third_party/bazel/rules_python",
)
