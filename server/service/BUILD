package(default_visibility = ["//cli:__pkg__"])

cc_library(
    name = "batch",
    hdrs = ["batch.h"],
    deps = [
        ":memory_claim",
        "//common:substitute",
        "//common/wire:arena",
        "//proto:messages",
    ],
)

cc_library(
    name = "blob_store",
    srcs = ["blob_store.cc"],
    hdrs = ["blob_store.h"],
    deps = [
        ":breach",
        ":budget",
        ":telemetry",
        "//common:block_allocator",
        "//common:ledger",
        "//common:shared_memory",
        "//common/wire:blob_hash",
        "//common/wire:limits",
        "//proto:service",
        "@conda//:absl",
    ],
)

cc_library(
    name = "breach",
    hdrs = ["breach.h"],
    deps = [
        "@conda//:absl",
    ],
)

cc_library(
    name = "budget",
    srcs = ["budget.cc"],
    hdrs = ["budget.h"],
    deps = [
        ":host_limits",
        ":telemetry",
        "@conda//:absl",
    ],
)

cc_library(
    name = "admit",
    srcs = ["admit.cc"],
    hdrs = ["admit.h"],
    deps = [
        ":batch",
        ":blob_store",
        ":breach",
        ":request",
        ":validate",
        "@conda//:absl",
    ],
)

cc_library(
    name = "parse_cost",
    srcs = ["parse_cost.cc"],
    hdrs = ["parse_cost.h"],
    deps = [
        "@conda//:absl",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "request_fuzzer",
    testonly = True,
    srcs = ["request_fuzzer.cc"],
    tags = ["fuzzer"],
    deps = [
        ":admit",
        ":parse_cost",
        ":telemetry",
        ":validate",
        "//common:dtype",
        "//common:layout",
        "//common/wire:blob_hash",
        "@conda//:protobuf",
    ],
    alwayslink = True,
)

cc_test(
    name = "stream_test",
    size = "small",
    srcs = [
        "sharing_test.cc",
        "stream_rules_test.cc",
    ],
    deps = [
        ":rota",
        ":telemetry",
        ":validate",
        "//common/wire:limits",
        "//server/service/test_util:fingerprint",
        "//server/service/test_util:front_end",
        "//server/service/test_util:waiting",
        "@conda//:absl",
        "@conda//:gtest",
        "@conda//:protobuf",
    ],
)

cc_library(
    name = "rota",
    hdrs = ["rota.h"],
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
        "//common:run_name",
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
    visibility = ["//server/service/test_util:__pkg__"],
    deps = [
        ":admit",
        ":blob_store",
        ":committer",
        ":request",
        ":telemetry",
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
        ":breach",
        ":parse_cost",
        ":validate",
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
        "//common:address",
        "//common:channel",
        "//common:file_descriptor",
        "//common:shared_memory",
        "//common/wire:grpc_settings",
        "//server/sink",
        "//server/sink:evidence",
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
        ":breach",
        "//common:dtype",
        "//common:layout",
        "//common:ledger",
        "//proto:messages",
        "//proto:service",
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
    name = "mailbox_test",
    size = "small",
    srcs = ["mailbox_test.cc"],
    tags = ["threaded"],
    deps = [
        ":mailbox",
        "@conda//:gtest",
    ],
)

cc_test(
    name = "worker_test",
    size = "small",
    srcs = ["worker_test.cc"],
    data = ["//server/service/test_util:fake_worker"],
    deps = [
        ":host_limits",
        ":memory_claim",
        ":telemetry",
        ":worker",
        ":worker_memory",
        "//common:ledger",
        "//common:random_id",
        "//server/service/test_util:waiting",
        "@conda//:absl",
        "@conda//:gtest",
    ],
)

cc_library(
    name = "worker_child",
    srcs = ["worker_child.cc"],
    hdrs = ["worker_child.h"],
    deps = [
        ":worker_environment",
        "//common:file_descriptor",
        "@conda//:absl",
    ],
)

cc_library(
    name = "worker_memory",
    hdrs = ["worker_memory.h"],
    deps = [":host_limits"],
)

cc_library(
    name = "worker_stock",
    srcs = ["worker_stock.cc"],
    hdrs = ["worker_stock.h"],
    deps = [
        ":telemetry",
        ":worker_process",
        "//common/wire:sleep",
        "@conda//:absl",
    ],
)

cc_library(
    name = "worker_pool",
    srcs = ["worker_pool.cc"],
    hdrs = ["worker_pool.h"],
    deps = [
        ":batch",
        ":blob_store",
        ":host_limits",
        ":rota",
        ":telemetry",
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
        ":evidence_keeper",
        ":memory_claim",
        ":telemetry",
        ":worker_child",
        "//common:channel",
        "//common:ledger",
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
        "request_test.cc",
        "validate_test.cc",
    ],
    deps = [
        ":blob_store",
        ":parse_cost",
        ":request",
        ":request_fuzzer",
        ":telemetry",
        ":validate",
        "//common:ledger",
        "//common/wire:blob_hash",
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
        "//common/wire:sleep",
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
        "//common:address",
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

cc_library(
    name = "evidence_keeper",
    srcs = ["evidence_keeper.cc"],
    hdrs = ["evidence_keeper.h"],
    deps = [
        ":telemetry",
        "//server/sink",
        "//server/sink:evidence",
        "@conda//:absl",
    ],
)

cc_library(
    name = "worker_environment",
    srcs = ["worker_environment.cc"],
    hdrs = ["worker_environment.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "worker_probes",
    srcs = ["worker_probes.cc"],
    hdrs = ["worker_probes.h"],
    deps = [
        ":worker_memory",
        ":worker_process",
        "@conda//:absl",
    ],
)

cc_library(
    name = "host_limits",
    srcs = ["host_limits.cc"],
    hdrs = ["host_limits.h"],
    deps = ["@conda//:absl"],
)

cc_library(
    name = "memory_claim",
    hdrs = ["memory_claim.h"],
)
