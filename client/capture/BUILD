package(default_visibility = ["//client:__subpackages__"])

cc_library(
    name = "fork",
    srcs = ["fork.cc"],
    hdrs = ["fork.h"],
)

cc_library(
    name = "site",
    srcs = ["site.cc"],
    hdrs = ["site.h"],
    deps = [":fork"],
)

cc_library(
    name = "forward_log",
    srcs = ["forward_log.cc"],
    hdrs = ["forward_log.h"],
    deps = [":site"],
)

cc_library(
    name = "step_counter",
    srcs = ["step_counter.cc"],
    hdrs = ["step_counter.h"],
    deps = [":fork"],
)

cc_library(
    name = "outbox",
    srcs = ["outbox.cc"],
    hdrs = ["outbox.h"],
    deps = [
        "//common:block_allocator",
        "//common:channel",
        "//common:ledger",
        "//common:memory_share",
        "//common:random_id",
        "//common:shared_memory",
        "//common:upb",
        "//proto:enums",
    ],
)

cc_library(
    name = "operators",
    srcs = ["operators.cc"],
    hdrs = ["operators.h"],
    deps = [
        "//common/aten:mutation",
        "@conda//:torch",
    ],
)

cc_library(
    name = "triage",
    srcs = ["triage.cc"],
    hdrs = ["triage.h"],
    deps = [
        ":operators",
        "@conda//:torch",
    ],
)

cc_library(
    name = "snapshot",
    srcs = ["snapshot.cc"],
    hdrs = ["snapshot.h"],
    deps = [
        ":draws",
        ":operators",
        ":outbox",
        ":site",
        "//common:upb",
        "//common/aten:dtype",
        "//common/aten:encode",
        "//common/aten:pack",
        "@conda//:torch",
    ],
)

cc_library(
    name = "session",
    srcs = ["session.cc"],
    hdrs = ["session.h"],
    deps = [
        ":counter",
        ":courier",
        ":draws",
        ":filter",
        ":fork",
        ":outbox",
        ":signature",
        ":site",
        ":step_counter",
    ],
)

cc_library(
    name = "counter",
    hdrs = ["counter.h"],
    deps = [":outbox"],
)

cc_library(
    name = "gate",
    srcs = ["gate.cc"],
    hdrs = ["gate.h"],
    deps = [
        ":fork",
        ":forward_log",
        ":session",
        "@conda//:torch",
    ],
)

cc_library(
    name = "tracker",
    srcs = ["tracker.cc"],
    hdrs = ["tracker.h"],
    deps = [
        ":fork",
        ":forward_log",
        ":gate",
        ":session",
        ":snapshot",
        "@conda//:torch",
    ],
)

cc_library(
    name = "hook",
    srcs = ["hook.cc"],
    hdrs = ["hook.h"],
    deps = [
        ":fork",
        ":gate",
        ":idle_threads",
        ":operators",
        ":rerunner",
        ":session",
        ":substitution",
        ":taken_call",
        ":tracker",
        ":triage",
        "//common:left_out_steps",
        "//common:loss_scaling",
        "//common/aten:for_each_tensor",
        "@conda//:torch",
    ],
)

cc_library(
    name = "claim",
    srcs = ["claim.cc"],
    hdrs = ["claim.h"],
    deps = [
        ":numerics",
        ":operators",
        ":session",
        ":snapshot",
        ":tracker",
        "//common:dtype",
        "@conda//:torch",
    ],
)

cc_library(
    name = "agent_process",
    srcs = ["agent_process.cc"],
    hdrs = ["agent_process.h"],
    deps = [
        ":fork",
        "//common:channel",
    ],
)

cc_library(
    name = "filter",
    srcs = ["filter.cc"],
    hdrs = ["filter.h"],
    deps = [
        ":counter",
        ":fork",
        ":operators",
        ":outbox",
        ":signature",
        ":snapshot",
        "//common:left_out_steps",
        "//common:selection",
    ],
)

cc_library(
    name = "courier",
    srcs = ["courier.cc"],
    hdrs = ["courier.h"],
    deps = [":snapshot"],
)

cc_library(
    name = "taken_call",
    srcs = ["taken_call.cc"],
    hdrs = ["taken_call.h"],
    deps = [
        ":copies",
        ":draws",
        ":numerics",
        ":operators",
        ":output_log",
        ":self_check",
        ":session",
        ":snapshot",
        ":substitution",
        ":triage",
        "//common/aten:for_each_tensor",
        "//common/aten:non_finite",
        "//common/aten:pack",
        "@conda//:torch",
    ],
)

cc_library(
    name = "signature",
    srcs = ["signature.cc"],
    hdrs = ["signature.h"],
    deps = [
        ":fork",
        "@conda//:torch",
        "@conda//:xxhash",
    ],
)

cc_library(
    name = "draws",
    srcs = ["draws.cc"],
    hdrs = ["draws.h"],
    deps = [
        ":fork",
        "//common/aten:plain_dispatch",
        "@conda//:torch",
        "@conda//:xxhash",
    ],
)

cc_library(
    name = "numerics",
    srcs = ["numerics.cc"],
    hdrs = ["numerics.h"],
    deps = [
        "//common:dtype",
        "//proto:enums",
        "@conda//:torch",
    ],
)

cc_library(
    name = "idle_threads",
    srcs = ["idle_threads.cc"],
    hdrs = ["idle_threads.h"],
)

cc_library(
    name = "copies",
    srcs = ["copies.cc"],
    hdrs = ["copies.h"],
    deps = [
        "//common:layout",
        "//common/aten:for_each_tensor",
        "//common/aten:pack",
        "//common/aten:plain_dispatch",
        "@conda//:torch",
    ],
)

cc_library(
    name = "perturbations",
    srcs = ["perturbations.cc"],
    hdrs = ["perturbations.h"],
    deps = [
        ":copies",
        "//common/aten:dtype",
        "//common/aten:pack",
        "//common/aten:swap_rows",
        "@conda//:torch",
    ],
)

cc_library(
    name = "self_check",
    srcs = ["self_check.cc"],
    hdrs = ["self_check.h"],
    deps = [
        ":copies",
        ":operators",
        ":perturbations",
        ":rerunner",
        ":site",
        ":snapshot",
        "//common:dtype",
        "//common/aten:dtype",
        "@conda//:torch",
    ],
)

cc_library(
    name = "substitution",
    srcs = ["substitution.cc"],
    hdrs = ["substitution.h"],
    deps = [
        ":session",
        ":snapshot",
        "//common:substitute",
        "//common/aten:pack",
        "@conda//:torch",
    ],
)

cc_library(
    name = "output_log",
    srcs = ["output_log.cc"],
    hdrs = ["output_log.h"],
    deps = [":fork"],
)

cc_library(
    name = "rerunner",
    srcs = ["rerunner.cc"],
    hdrs = ["rerunner.h"],
    deps = [
        ":copies",
        ":draws",
        ":operators",
        ":snapshot",
        "//common/aten:for_each_tensor",
        "//common/aten:pack",
        "//common/aten:plain_dispatch",
        "@conda//:torch",
    ],
)
