package(default_visibility = [
    "//cli:__subpackages__",
    "//client/transport:__subpackages__",
    "//msprobe:__subpackages__",
])

cc_library(
    name = "format",
    srcs = ["format.cc"],
    hdrs = ["format.h"],
    deps = [
        "//common/wire:blob_hash",
        "@conda//:absl",
        "@conda//:xxhash",
    ],
)

cc_library(
    name = "segment_writer",
    srcs = ["segment_writer.cc"],
    hdrs = ["segment_writer.h"],
    deps = [
        ":format",
        "//common:file_descriptor",
        "//common:write_all",
        "//proto:recording",
        "@conda//:absl",
    ],
)

cc_library(
    name = "reader",
    srcs = [
        "reader.cc",
        "segment_reader.cc",
    ],
    hdrs = [
        "reader.h",
        "segment_reader.h",
    ],
    deps = [
        ":format",
        "//common:block_allocator",
        "//common:file_descriptor",
        "//proto:recording",
        "@conda//:absl",
    ],
)

cc_library(
    name = "reader_fuzzer",
    testonly = True,
    srcs = ["reader_fuzzer.cc"],
    tags = ["fuzzer"],
    visibility = ["//visibility:public"],
    deps = [
        ":reader",
        "//common:random_id",
        "@conda//:absl",
    ],
    alwayslink = True,
)

cc_library(
    name = "spool",
    srcs = [
        "quota.cc",
        "spool.cc",
    ],
    hdrs = [
        "quota.h",
        "spool.h",
    ],
    deps = [
        ":segment_writer",
        "//proto:recording",
        "@conda//:absl",
    ],
)

cc_test(
    name = "recording_test",
    size = "small",
    srcs = ["recording_test.cc"],
    deps = [
        ":reader",
        ":reader_fuzzer",
        ":spool",
        "//common:random_id",
        "@conda//:gtest",
    ],
)
