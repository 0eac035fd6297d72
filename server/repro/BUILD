package(default_visibility = ["//cli:__subpackages__"])

exports_files(
    ["repro.py.in"],
    visibility = ["//:__pkg__"],
)

cc_library(
    name = "safetensors",
    srcs = ["safetensors.cc"],
    hdrs = ["safetensors.h"],
    deps = [
        "//common:dtype",
        "//proto:messages",
        "//server/report:json_writer",
        "@conda//:absl",
        "@conda//:json",
    ],
)

cc_library(
    name = "script",
    srcs = ["script.cc"],
    hdrs = ["script.h"],
    deps = [
        "//common:dtype",
        "//common:layout",
        "//common:text",
        "//proto:messages",
        "//server/report:names",
        "@conda//:absl",
    ],
)
