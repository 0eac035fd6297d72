cc_library(
    name = "agent",
    srcs = ["agent.cc"],
    hdrs = ["agent.h"],
    visibility = ["//cli:__subpackages__"],
    deps = [
        ":agent_state",
        ":attendance",
        ":connection",
        ":observer",
        ":session",
        "//common:channel",
        "@conda//:absl",
    ],
)

cc_library(
    name = "attendance",
    srcs = ["attendance.cc"],
    hdrs = ["attendance.h"],
    visibility = ["//cli:__subpackages__"],
    deps = [
        ":agent_state",
        ":retries",
        ":stream",
        "//client/transport/recording:spool",
        "//common:random_id",
        "//proto:service",
        "@conda//:absl",
    ],
)

cc_library(
    name = "notices",
    srcs = ["notices.cc"],
    hdrs = ["notices.h"],
    deps = [
        ":observer",
        "@conda//:absl",
    ],
)

cc_library(
    name = "backlog",
    srcs = ["backlog.cc"],
    hdrs = ["backlog.h"],
    deps = [
        "//common/wire:arena",
        "//proto:messages",
    ],
)

cc_library(
    name = "blob_window",
    srcs = ["blob_window.cc"],
    hdrs = ["blob_window.h"],
    deps = [
        "//common/wire:limits",
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "connection",
    srcs = ["connection.cc"],
    hdrs = ["connection.h"],
    visibility = ["//cli:__subpackages__"],
    deps = [
        "//common:file_descriptor",
        "//common:shared_memory",
        "//common/tls:diagnose",
        "//common/tls:identity",
        "//common/tls:tcp",
        "//common/tls:tls_folder",
        "//common/wire:grpc_settings",
        "//proto:service",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "intake",
    srcs = ["intake.cc"],
    hdrs = ["intake.h"],
    deps = [
        ":backlog",
        "//common:channel",
        "//common:shared_memory",
        "//common:substitute",
        "//common/wire:blob_hash",
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "observer",
    hdrs = ["observer.h"],
    visibility = ["//cli:__subpackages__"],
    deps = [
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "request_writer",
    srcs = ["request_writer.cc"],
    hdrs = ["request_writer.h"],
    deps = [
        ":backlog",
        "//common:shared_memory",
        "//common/wire:arena",
        "//common/wire:limits",
        "//proto:service",
        "@conda//:absl",
        "@conda//:grpc",
    ],
)

cc_library(
    name = "agent_state",
    srcs = ["agent_state.cc"],
    hdrs = ["agent_state.h"],
    visibility = ["//cli:__subpackages__"],
    deps = [
        ":connection",
        ":notices",
        ":observer",
        "//client/transport/recording:spool",
        "//common:ledger",
        "//proto:recording",
        "//proto:service",
        "@conda//:absl",
    ],
)

cc_library(
    name = "captured_process",
    srcs = ["captured_process.cc"],
    hdrs = ["captured_process.h"],
    deps = [
        ":agent_state",
        ":backlog",
        "//client/transport/recording:spool",
        "//common:ledger",
        "//common:shared_memory",
        "//proto:service",
        "@conda//:absl",
    ],
)

cc_library(
    name = "player",
    srcs = ["player.cc"],
    hdrs = ["player.h"],
    deps = [
        ":backlog",
        ":stream",
        "//client/transport/recording:reader",
        "//common:block_allocator",
        "//common:ledger",
        "//common:memory_share",
        "//common:shared_memory",
        "@conda//:absl",
    ],
)

cc_library(
    name = "relay",
    srcs = ["relay.cc"],
    hdrs = ["relay.h"],
    deps = [
        ":attendance",
        ":captured_process",
        ":player",
        ":retries",
        ":stream",
        "//client/transport/recording:reader",
        "//common/wire:sleep",
        "@conda//:absl",
    ],
)

cc_library(
    name = "retries",
    srcs = ["retries.cc"],
    hdrs = ["retries.h"],
    visibility = ["//cli:__subpackages__"],
    deps = [
        ":connection",
        ":stream",
        "//common/wire:sleep",
        "@conda//:absl",
    ],
)

cc_library(
    name = "session",
    srcs = ["session.cc"],
    hdrs = ["session.h"],
    deps = [
        ":agent_state",
        ":attendance",
        ":captured_process",
        ":intake",
        ":relay",
        ":retries",
        ":stream",
        "//common:channel",
        "//proto:messages",
        "@conda//:absl",
    ],
)

cc_library(
    name = "submission",
    srcs = ["submission.cc"],
    hdrs = ["submission.h"],
    visibility = ["//cli:__subpackages__"],
    deps = [
        ":connection",
        ":player",
        ":stream",
        "//client/transport/recording:format",
        "//client/transport/recording:reader",
        "//proto:recording",
        "@conda//:absl",
    ],
)

cc_library(
    name = "stream",
    srcs = ["stream.cc"],
    hdrs = ["stream.h"],
    deps = [
        ":backlog",
        ":blob_window",
        ":connection",
        ":request_writer",
        "//common:shared_memory",
        "//common:substitute",
        "//common/wire:limits",
        "@conda//:absl",
    ],
)

cc_test(
    name = "blob_window_test",
    size = "small",
    srcs = ["blob_window_test.cc"],
    deps = [
        ":blob_window",
        "@conda//:gtest",
    ],
)
