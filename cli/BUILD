cc_binary(
    name = "opjudge",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":agent_command",
        ":flags",
        ":messages",
        ":options",
        ":run_command",
        ":serve_command",
        "//cli/offline:commands",
        "//common:selection",
        "//common:version",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "agent_command",
    srcs = ["agent_command.cc"],
    hdrs = ["agent_command.h"],
    deps = [
        ":judging",
        ":messages",
        ":options",
        ":signals",
        "//common:channel",
        "@conda//:absl",
    ],
)

cc_library(
    name = "child",
    srcs = ["child.cc"],
    hdrs = ["child.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "findings",
    srcs = ["findings.cc"],
    hdrs = ["findings.h"],
    deps = [
        "//client/transport:observer",
        "//common:file_descriptor",
        "//server/report:json",
        "//server/report:summary",
        "@conda//:absl",
    ],
)

cc_library(
    name = "installation",
    hdrs = ["installation.h"],
)

cc_library(
    name = "judging",
    srcs = ["judging.cc"],
    hdrs = ["judging.h"],
    deps = [
        ":findings",
        ":installation",
        ":options",
        "//client/transport:agent",
        "//client/transport:connection",
        "//common/tls:identity",
        "//server/service:server",
        "//server/service:worker_process",
        "//server/sink",
        "//server/sink:sqlite_sink",
        "@conda//:absl",
    ],
)

cc_library(
    name = "messages",
    srcs = ["messages.cc"],
    hdrs = ["messages.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "options",
    hdrs = ["options.h"],
    deps = ["//common/tls:identity"],
)

cc_library(
    name = "run_command",
    srcs = ["run_command.cc"],
    hdrs = ["run_command.h"],
    deps = [
        ":child",
        ":installation",
        ":judging",
        ":messages",
        ":options",
        ":signals",
        ":status_line",
        "//server/report:summary",
        "@conda//:absl",
    ],
)

cc_library(
    name = "serve_command",
    srcs = ["serve_command.cc"],
    hdrs = ["serve_command.h"],
    deps = [
        ":configuration",
        ":flags",
        ":installation",
        ":limit_flags",
        ":messages",
        ":options",
        ":signals",
        ":worker_flags",
        "//common/tls:identity",
        "//common/wire:grpc_settings",
        "//server/service:gate",
        "//server/service:metrics_endpoint",
        "//server/service:server",
        "//server/service:telemetry",
        "//server/service:worker_process",
        "//server/sink:retention",
        "//server/sink:sqlite_sink",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "signals",
    srcs = ["signals.cc"],
    hdrs = ["signals.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "status_line",
    srcs = ["status_line.cc"],
    hdrs = ["status_line.h"],
    deps = ["@conda//:absl"],
)

# Here, because only this package may know both the client and the server.
cc_test(
    name = "pipeline_test",
    size = "small",
    srcs = ["pipeline_test.cc"],
    data = ["//server/service/test_util:fake_worker"],
    deps = [
        "//client/transport:agent",
        "//client/transport/test_util:fake_capture",
        "//common/tls:authority",
        "//server/service:server",
        "//server/service/test_util:fingerprint",
        "//server/sink:sqlite_sink",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)

cc_library(
    name = "flags",
    srcs = ["flags.cc"],
    hdrs = ["flags.h"],
    visibility = ["//cli:__subpackages__"],
    deps = [
        "//common/tls:identity",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "limit_flags",
    srcs = ["limit_flags.cc"],
    hdrs = ["limit_flags.h"],
    deps = [
        ":flags",
        "//server/service:budget",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "worker_flags",
    srcs = ["worker_flags.cc"],
    hdrs = ["worker_flags.h"],
    deps = [
        ":flags",
        "//server/service:worker_pool",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "configuration",
    srcs = ["configuration.cc"],
    hdrs = ["configuration.h"],
    deps = [
        "@conda//:absl",
        "@conda//:cli11",
    ],
)
