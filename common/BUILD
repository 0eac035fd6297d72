package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "dtype",
    srcs = ["dtype.cc"],
    hdrs = ["dtype.h"],
    deps = ["//proto:enums"],
)

cc_library(
    name = "gravity",
    hdrs = ["gravity.h"],
    deps = ["//proto:enums"],
)

cc_library(
    name = "layout",
    srcs = ["layout.cc"],
    hdrs = ["layout.h"],
)

cc_library(
    name = "file_descriptor",
    hdrs = ["file_descriptor.h"],
)

cc_library(
    name = "random_id",
    srcs = ["random_id.cc"],
    hdrs = ["random_id.h"],
)

cc_library(
    name = "channel",
    srcs = ["channel.cc"],
    hdrs = ["channel.h"],
    deps = [
        ":file_descriptor",
        ":random_id",
    ],
)

cc_library(
    name = "shared_memory",
    srcs = ["shared_memory.cc"],
    hdrs = ["shared_memory.h"],
    deps = [":file_descriptor"],
)

cc_library(
    name = "block_allocator",
    srcs = ["block_allocator.cc"],
    hdrs = ["block_allocator.h"],
    deps = [":shared_memory"],
)

cc_library(
    name = "ledger",
    srcs = ["ledger.cc"],
    hdrs = ["ledger.h"],
    deps = [":shared_memory"],
)

cc_library(
    name = "memory_share",
    hdrs = ["memory_share.h"],
)

cc_library(
    name = "run_name",
    hdrs = ["run_name.h"],
    deps = [
        ":random_id",
        "@conda//:absl",
    ],
)

cc_library(
    name = "upb",
    hdrs = ["upb.h"],
    deps = ["//proto:upb"],
)

cc_test(
    name = "common_test",
    size = "small",
    srcs = [
        "common_test.cc",
        "ledger_test.cc",
    ],
    tags = ["threaded"],
    deps = [
        ":block_allocator",
        ":channel",
        ":layout",
        ":ledger",
        ":shared_memory",
        "@conda//:gtest",
    ],
)

cc_library(
    name = "selection",
    srcs = ["selection.cc"],
    hdrs = ["selection.h"],
    deps = ["//proto:enums"],
)

cc_library(
    name = "left_out_steps",
    hdrs = ["left_out_steps.h"],
)

cc_library(
    name = "standard",
    hdrs = ["standard.h"],
)

cc_library(
    name = "version",
    hdrs = ["version.h"],
)

cc_library(
    name = "substitute",
    hdrs = ["substitute.h"],
)

cc_library(
    name = "loss_scaling",
    hdrs = ["loss_scaling.h"],
)

cc_library(
    name = "database_url",
    srcs = ["database_url.cc"],
    hdrs = ["database_url.h"],
    deps = ["@conda//:absl"],
)

cc_test(
    name = "database_url_test",
    size = "small",
    srcs = ["database_url_test.cc"],
    deps = [
        ":database_url",
        "@conda//:gtest",
    ],
)

cc_library(
    name = "address",
    srcs = ["address.cc"],
    hdrs = ["address.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "write_all",
    hdrs = ["write_all.h"],
)

cc_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    deps = [
        "@conda//:absl",
        "@conda//:protobuf",  # for utf8_range
    ],
)
