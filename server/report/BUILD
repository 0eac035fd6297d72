package(default_visibility = [
    "//cli:__subpackages__",
    "//msprobe:__subpackages__",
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
        ":contrast",
        ":names",
        ":outputs",
        ":overflows",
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
        ":run_digest",
        ":summary_json",
        "//server/sink:archive",
        "@conda//:absl",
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

cc_library(
    name = "outputs",
    hdrs = ["outputs.h"],
    deps = ["//proto:messages"],
)

cc_library(
    name = "contrast",
    srcs = ["contrast.cc"],
    hdrs = ["contrast.h"],
    deps = [
        ":names",
        ":outputs",
        ":text",
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "run_digest",
    srcs = ["run_digest.cc"],
    hdrs = ["run_digest.h"],
    deps = [
        ":outputs",
        ":summary",
        "//server/sink:archive",
        "@conda//:absl",
    ],
)

cc_library(
    name = "summary_json",
    srcs = ["summary_json.cc"],
    hdrs = ["summary_json.h"],
    deps = [
        ":json_writer",
        ":names",
        ":summary",
        "//server/sink:archive",
        "@conda//:json",
    ],
)

cc_library(
    name = "junit",
    srcs = ["junit.cc"],
    hdrs = ["junit.h"],
    deps = [
        ":names",
        ":run_digest",
        ":text",
        "//server/sink:archive",
        "@conda//:absl",
        "@conda//:xml",
    ],
)

cc_library(
    name = "html",
    srcs = ["html.cc"],
    hdrs = ["html.h"],
    deps = [
        ":json",
        ":run_digest",
        ":summary_json",
        "//server/sink:archive",
        "@conda//:absl",
    ],
)

cc_library(
    name = "difference",
    srcs = ["difference.cc"],
    hdrs = ["difference.h"],
    deps = [
        ":outputs",
        ":run_digest",
        ":summary",
        ":summary_json",
        ":text",
        "//server/sink:archive",
        "@conda//:absl",
    ],
)

filegroup(
    name = "page",
    srcs = glob(["page/*"]),
    visibility = ["//:__pkg__"],
)

cc_library(
    name = "overflows",
    srcs = ["overflows.cc"],
    hdrs = ["overflows.h"],
    deps = [
        ":names",
        ":outputs",
        "//common:loss_scaling",
        "//proto:messages",
    ],
)
