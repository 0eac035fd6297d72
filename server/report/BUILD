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
        ":position",
        "//common:left_out_steps",
        "//common:text",
        "//proto:messages",
        "//server/sink:cause",
        "//server/sink:census",
        "@conda//:absl",
    ],
)

cc_library(
    name = "json_writer",
    hdrs = ["json_writer.h"],
    deps = ["//common:text"],
)

cc_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    deps = [
        ":json_writer",
        ":names",
        ":origin_json",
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
        ":summarize",
        ":summary_json",
        "//server/sink:archive",
        "@conda//:absl",
    ],
)

cc_test(
    name = "report_test",
    size = "small",
    srcs = [
        "difference_test.cc",
        "json_test.cc",
        "summary_test.cc",
    ],
    deps = [
        ":difference",
        ":json",
        ":summary",
        "//common:text",
        "//server/sink:sqlite_sink",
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
        "//common:text",
        "//proto:messages",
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
        ":origin_json",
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
        ":breakdown",
        ":summarize",
        "//common:text",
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
        ":breakdown",
        ":json",
        ":summarize",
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
        ":summarize",
        ":summary",
        ":summary_json",
        "//common:text",
        "//server/sink:archive",
        "@conda//:absl",
        "@conda//:json",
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
        ":position",
        "//common:loss_scaling",
        "//proto:messages",
    ],
)

cc_library(
    name = "breakdown",
    srcs = ["breakdown.cc"],
    hdrs = ["breakdown.h"],
    deps = [
        ":outputs",
        "//common:text",
        "//proto:messages",
        "//server/sink:counts",
    ],
)

cc_library(
    name = "origin_json",
    hdrs = ["origin_json.h"],
    deps = [
        ":json_writer",
        ":names",
        "//proto:messages",
    ],
)

cc_library(
    name = "position",
    hdrs = ["position.h"],
    deps = ["//proto:messages"],
)

cc_library(
    name = "summarize",
    srcs = ["summarize.cc"],
    hdrs = ["summarize.h"],
    deps = [
        ":summary",
        "//server/sink:archive",
        "@conda//:absl",
    ],
)
