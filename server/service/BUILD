package(default_visibility = ["//cli:__pkg__"])

cc_library(
    name = "batch",
    hdrs = ["batch.h"],
    deps = [
        "//common/wire:arena",
        "//proto:messages",
    ],
)

cc_library(
    name = "blob_store",
    srcs = ["blob_store.cc"],
    hdrs = ["blob_store.h"],
    deps = [
        ":budget",
        "//common:block_allocator",
        "//common:ledger",
        "//common:shared_memory",
        "//common/wire:limits",
        "//proto:service",
        "@conda//:absl",
    ],
)

cc_library(
    name = "budget",
    hdrs = ["budget.h"],
)

cc_library(
    name = "committer",
    srcs = ["committer.cc"],
    hdrs = ["committer.h"],
    deps = [
        ":batch",
        ":mailbox",
        ":telemetry",
        "//server/sink",
        "@conda//:absl",
    ],
)

cc_library(
    name = "judge_service",
    srcs = ["judge_service.cc"],
    hdrs = ["judge_service.h"],
    deps = [
        ":blob_store",
        ":gate",
        ":judge_stream",
        ":open_runs",
        ":readings",
        ":run_sender",
        ":telemetry",
        "//common:random_id",
        "//common:shared_memory",
        "//common:standard",
        "//common:version",
        "//proto:service",
        "//server/sink:run_message",
        "@conda//:absl",
    ],
)

cc_library(
    name = "judge_stream",
    srcs = ["judge_stream.cc"],
    hdrs = ["judge_stream.h"],
    deps = [
        ":blob_store",
        ":committer",
        ":request",
        ":validate",
        ":worker_pool",
        "//proto:service",
        "//server/sink",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "mailbox",
    hdrs = ["mailbox.h"],
)

cc_library(
    name = "request",
    srcs = ["request.cc"],
    hdrs = ["request.h"],
    deps = [
        "//common/wire:arena",
        "//proto:service",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "server",
    srcs = ["server.cc"],
    hdrs = ["server.h"],
    deps = [
        ":blob_store",
        ":committer",
        ":gate",
        ":judge_service",
        ":worker_pool",
        "//common:channel",
        "//common:file_descriptor",
        "//common:shared_memory",
        "//common/tls:identity",
        "//common/wire:grpc_settings",
        "//server/sink",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:grpc_reflection",
    ],
)

cc_library(
    name = "validate",
    srcs = ["validate.cc"],
    hdrs = ["validate.h"],
    deps = [
        "//common:dtype",
        "//common:layout",
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "worker",
    srcs = ["worker.cc"],
    hdrs = ["worker.h"],
    deps = [
        ":batch",
        ":worker_process",
        ":worker_stock",
        "@conda//:absl",
    ],
)

cc_test(
    name = "worker_test",
    size = "small",
    srcs = ["worker_test.cc"],
    data = ["//server/service/test_util:fake_worker"],
    deps = [
        ":telemetry",
        ":worker",
        ":worker_memory",
        ":worker_stock",
        "//common:random_id",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)

cc_library(
    name = "worker_child",
    srcs = ["worker_child.cc"],
    hdrs = ["worker_child.h"],
    deps = [
        "//common:file_descriptor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "worker_memory",
    srcs = ["worker_memory.cc"],
    hdrs = ["worker_memory.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "worker_stock",
    srcs = ["worker_stock.cc"],
    hdrs = ["worker_stock.h"],
    deps = [
        ":telemetry",
        ":worker_process",
        "@conda//:absl",
    ],
)

cc_library(
    name = "worker_pool",
    srcs = ["worker_pool.cc"],
    hdrs = ["worker_pool.h"],
    deps = [
        ":batch",
        ":worker",
        ":worker_memory",
        "@conda//:absl",
    ],
)

cc_library(
    name = "worker_process",
    srcs = ["worker_process.cc"],
    hdrs = ["worker_process.h"],
    deps = [
        ":batch",
        ":worker_child",
        ":worker_memory",
        "//common:channel",
        "//common:shared_memory",
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_test(
    name = "admission_test",
    size = "small",
    srcs = [
        "blob_store_test.cc",
        "validate_test.cc",
    ],
    deps = [
        ":blob_store",
        ":validate",
        "//common:ledger",
        "//common/wire:limits",
        "@conda//:absl",
        "@conda//:gtest",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "gate",
    srcs = [
        "certificate_watch.cc",
        "certificate_watch.h",
        "client_trust.cc",
        "client_trust.h",
        "gate.cc",
    ],
    hdrs = ["gate.h"],
    deps = [
        ":telemetry",
        "//common/tls:files",
        "//common/tls:identity",
        "//common/tls:pem",
        "//common/tls:revocations",
        "//common/tls:tls_folder",
        "//common/wire:grpc_settings",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "telemetry",
    srcs = ["telemetry.cc"],
    hdrs = ["telemetry.h"],
    deps = [
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "open_runs",
    srcs = ["open_runs.cc"],
    hdrs = ["open_runs.h"],
    deps = [
        ":telemetry",
        "//proto:service",
        "//server/sink",
    ],
)

cc_library(
    name = "readings",
    srcs = ["readings.cc"],
    hdrs = ["readings.h"],
    deps = [
        ":gate",
        ":telemetry",
        "//server/sink",
        "@conda//:absl",
    ],
)

cc_library(
    name = "run_sender",
    srcs = ["run_sender.cc"],
    hdrs = ["run_sender.h"],
    deps = [
        "//proto:service",
        "//server/sink",
        "//server/sink:run_message",
        "@conda//:absl",
    ],
)

cc_library(
    name = "metrics_endpoint",
    srcs = ["metrics_endpoint.cc"],
    hdrs = ["metrics_endpoint.h"],
    deps = [
        ":readings",
        "//common/wire:grpc_settings",
        "@conda//:absl",
        "@conda//:prometheus",
    ],
)

cc_test(
    name = "server_test",
    size = "small",
    srcs = ["server_test.cc"],
    data = ["//server/service/test_util:fake_worker"],
    deps = [
        ":server",
        "//common:random_id",
        "//common/tls:authority",
        "//proto:service",
        "//server/sink:sqlite_sink",
        "@conda//:absl",
        "@conda//:grpc",
        "@conda//:gtest",
    ],
)
