package(default_visibility = [
    "//cli:__subpackages__",
    "//server:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "names",
    srcs = ["names.cc"],
    hdrs = ["names.h"],
    deps = [
        "@conda//:absl",
        "@conda//:protobuf",
    ],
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

cc_library(
    name = "summary",
    srcs = [
        "summary.cc",
        "summary_text.cc",
    ],
    hdrs = ["summary.h"],
    deps = [
        ":names",
        ":text",
        "//common:left_out_steps",
        "//common:selection",
        "//proto:messages",
        "//server/sink:cause",
        "@conda//:absl",
    ],
)

cc_library(
    name = "json_writer",
    hdrs = ["json_writer.h"],
    visibility = ["//visibility:private"],
    deps = [":text"],
)

cc_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    deps = [
        ":json_writer",
        ":names",
        "//proto:messages",
        "@conda//:json",
    ],
)

cc_library(
    name = "stored_run",
    srcs = ["stored_run.cc"],
    hdrs = ["stored_run.h"],
    deps = [
        ":json",
        ":json_writer",
        ":names",
        ":summary",
        "//server/sink:archive",
        "@conda//:absl",
        "@conda//:json",
    ],
)

cc_test(
    name = "report_test",
    size = "small",
    srcs = [
        "json_test.cc",
        "summary_test.cc",
    ],
    deps = [
        ":json",
        ":summary",
        ":text",
        "@conda//:absl",
        "@conda//:gtest",
        "@conda//:json",
    ],
)
