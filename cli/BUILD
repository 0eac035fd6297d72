package(default_visibility = [
    "//cli:__subpackages__",
    "//msprobe:__subpackages__",
])

cc_binary(
    name = "opjudge",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":agent_command",
        ":completion",
        ":help",
        ":messages",
        ":run_command",
        ":serve_command",
        ":submit_command",
        "//cli/doctor:command",
        "//cli/offline:commands",
        "//common:version",
        "//msprobe:commands",
        "//msprobe:report_format",
        "@conda//:absl",
        "@conda//:cli11",
        "@conda//:openssl",
    ],
)

cc_library(
    name = "agent_command",
    srcs = ["agent_command.cc"],
    hdrs = ["agent_command.h"],
    deps = [
        ":judging",
        ":judging_flags",
        ":messages",
        ":signals",
        "//common:channel",
        "@conda//:absl",
        "@conda//:cli11",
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
        ":messages",
        ":options",
        ":terminal",
        "//cli/offline:source",
        "//client/transport:observer",
        "//common:file_descriptor",
        "//common:write_all",
        "//server/report:json",
        "//server/report:summary",
        "@conda//:absl",
    ],
)

cc_library(
    name = "installation",
    hdrs = ["installation.h"],
    visibility = [
        "//cli:__subpackages__",
        "//msprobe:__subpackages__",
    ],
)

cc_library(
    name = "judging",
    srcs = ["judging.cc"],
    hdrs = ["judging.h"],
    deps = [
        ":findings",
        ":messages",
        ":options",
        ":server_link",
        ":shell",
        "//client/transport:agent",
        "//client/transport/recording:segment_writer",
        "//common:random_id",
        "//common:run_name",
        "//common:standard",
        "@conda//:absl",
    ],
)

cc_library(
    name = "messages",
    srcs = ["messages.cc"],
    hdrs = ["messages.h"],
    visibility = [
        "//cli:__subpackages__",
        "//msprobe:__subpackages__",
    ],
    deps = [
        "//common:database_url",
        "//common:text",
        "@conda//:absl",
    ],
)

cc_library(
    name = "options",
    hdrs = ["options.h"],
    deps = [
        "//common/tls:identity",
        "//server/sink:evidence",
        "@conda//:absl",
    ],
)

cc_library(
    name = "run_command",
    srcs = ["run_command.cc"],
    hdrs = ["run_command.h"],
    deps = [
        ":child",
        ":flags",
        ":installation",
        ":judging",
        ":judging_flags",
        ":messages",
        ":selection_flags",
        ":shell",
        ":signals",
        ":status_line",
        ":variables",
        "//cli/offline:source",
        "//common:selection",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "serve_command",
    srcs = ["serve_command.cc"],
    hdrs = ["serve_command.h"],
    deps = [
        ":configuration",
        ":flags",
        ":limit_flags",
        ":serving",
        ":worker_flags",
        "//cli/offline:source",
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
    deps = [
        ":terminal",
        "@conda//:absl",
    ],
)

cc_library(
    name = "judging_flags",
    srcs = ["judging_flags.cc"],
    hdrs = ["judging_flags.h"],
    deps = [
        ":flags",
        ":options",
        "//common:standard",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "selection_flags",
    srcs = ["selection_flags.cc"],
    hdrs = ["selection_flags.h"],
    deps = [
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "shell",
    srcs = ["shell.cc"],
    hdrs = ["shell.h"],
    visibility = [
        "//cli:__subpackages__",
        "//msprobe:__subpackages__",
    ],
    deps = [
        "//common:database_url",
        "@conda//:absl",
    ],
)

cc_library(
    name = "server_link",
    srcs = ["server_link.cc"],
    hdrs = ["server_link.h"],
    deps = [
        ":environment",
        ":installation",
        ":options",
        "//cli/offline:source",
        "//client/transport:connection",
        "//server/service:server",
        "//server/service:worker_probes",
        "//server/sink:forwarding_sink",
        "//server/sink:open",
        "//server/sink:sqlite_sink",
        "@conda//:absl",
    ],
)

cc_library(
    name = "submit_command",
    srcs = ["submit_command.cc"],
    hdrs = ["submit_command.h"],
    deps = [
        ":flags",
        ":judging_flags",
        ":messages",
        ":signals",
        ":submitter",
        "//cli/offline:source",
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "submitter",
    srcs = ["submitter.cc"],
    hdrs = ["submitter.h"],
    deps = [
        ":findings",
        ":judging",
        ":messages",
        ":server_link",
        ":stored_status",
        "//client/transport:agent_state",
        "//client/transport:attendance",
        "//client/transport:retries",
        "//client/transport:submission",
        "//common:text",
        "//common/wire:sleep",
        "//server/sink:archive",
        "@conda//:absl",
    ],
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
        ":variables",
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
        "//server/service:worker_probes",
        "@conda//:absl",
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

cc_binary(
    name = "wire_bench",
    testonly = True,
    srcs = ["wire_bench.cc"],
    data = ["//server/service/test_util:fake_worker"],
    deps = [
        "//client/transport:agent",
        "//client/transport/test_util:fake_capture",
        "//common/tls:authority",
        "//common/wire:grpc_settings",
        "//server/service:server",
        "//server/sink:sqlite_sink",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "serving",
    srcs = ["serving.cc"],
    hdrs = ["serving.h"],
    deps = [
        ":environment",
        ":installation",
        ":messages",
        ":signals",
        ":worker_flags",
        "//cli/offline:source",
        "//common:address",
        "//common:database_url",
        "//common/tls:identity",
        "//server/service:gate",
        "//server/service:metrics_endpoint",
        "//server/service:server",
        "//server/service:telemetry",
        "//server/service:worker_probes",
        "//server/sink:forwarding_sink",
        "//server/sink:open",
        "//server/sink:retention",
        "@conda//:absl",
    ],
)

cc_library(
    name = "environment",
    srcs = ["environment.cc"],
    hdrs = ["environment.h"],
    deps = [
        ":child",
        ":installation",
        ":shell",
        ":variables",
        "//server/service:worker_environment",
        "@conda//:absl",
    ],
)

cc_library(
    name = "completion",
    srcs = ["completion.cc"],
    hdrs = ["completion.h"],
    deps = [
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "help",
    srcs = ["help.cc"],
    hdrs = ["help.h"],
    deps = [
        "@conda//:absl",
        "@conda//:cli11",
    ],
)

cc_library(
    name = "terminal",
    srcs = ["terminal.cc"],
    hdrs = ["terminal.h"],
    deps = [":variables"],
)

cc_library(
    name = "variables",
    hdrs = ["variables.h"],
    visibility = ["//cli:__subpackages__"],
)

cc_library(
    name = "stored_status",
    hdrs = ["stored_status.h"],
    visibility = ["//cli:__subpackages__"],
    deps = [
        ":messages",
        "//server/sink:archive",
    ],
)
