package(default_visibility = ["//msprobe/offline:__pkg__"])

cc_library(
    name = "certs",
    srcs = ["certs.cc"],
    hdrs = ["certs.h"],
    deps = [
        "//cli:flags",
        "//cli:messages",
        "//common:text",
        "//common/tls:authority",
        "//common/tls:files",
        "//common/tls:identity",
        "//common/tls:pem",
        "//common/tls:revocations",
        "//common/tls:tls_folder",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "runs",
    srcs = ["runs.cc"],
    hdrs = ["runs.h"],
    deps = [
        ":source",
        "//cli:stored_status",
        "//common:text",
        "@conda//:absl",
    ],
)

cc_library(
    name = "report",
    srcs = ["report.cc"],
    hdrs = ["report.h"],
    visibility = ["//msprobe:__pkg__"],
    deps = [
        ":out_file",
        ":source",
        "//cli:installation",
        "//server/report:difference",
        "//server/report:html",
        "//server/report:junit",
        "//server/report:stored_run",
        "//server/sink:archive",
        "//server/sink:sqlite_sink",
        "@conda//:absl",
    ],
)

cc_library(
    name = "commands",
    srcs = ["commands.cc"],
    hdrs = ["commands.h"],
    visibility = [
        "//cli:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":certs",
        ":report",
        ":repro",
        ":runs",
        ":status",
        "//cli:flags",
        "//cli:messages",
        "//cli:terminal",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_test(
    name = "offline_test",
    size = "small",
    srcs = ["commands_test.cc"],
    deps = [
        ":report",
        ":runs",
        "//server/sink:sqlite_sink",
        "@conda//:gtest",
        "@conda//:json",
    ],
)

cc_library(
    name = "source",
    srcs = ["source.cc"],
    hdrs = ["source.h"],
    visibility = [
        "//cli:__pkg__",
        "//msprobe/offline:__pkg__",
    ],
    deps = [
        "//cli:shell",
        "//cli:variables",
        "//client/transport:connection",
        "//common/tls:identity",
        "//server/sink:archive",
        "//server/sink:open",
        "//server/sink:run_message",
        "@conda//:absl",
    ],
)

cc_library(
    name = "status",
    srcs = ["status.cc"],
    hdrs = ["status.h"],
    visibility = ["//cli/doctor:__pkg__"],
    deps = [
        ":source",
        "//client/transport:connection",
        "//common:text",
        "@conda//:absl",
    ],
)

cc_library(
    name = "repro",
    srcs = ["repro.cc"],
    hdrs = ["repro.h"],
    deps = [
        ":out_file",
        ":source",
        "//cli:installation",
        "//cli:shell",
        "//common:text",
        "//server/repro:safetensors",
        "//server/repro:script",
        "@conda//:absl",
    ],
)

cc_library(
    name = "out_file",
    srcs = ["out_file.cc"],
    hdrs = ["out_file.h"],
    deps = ["@conda//:absl"],
)
