package(
    default_testonly = True,
    default_visibility = [
        "//cli:__pkg__",
        "//server/service:__pkg__",
    ],
)

cc_library(
    name = "fingerprint",
    hdrs = ["fingerprint.h"],
)

cc_binary(
    name = "fake_worker",
    srcs = ["fake_worker.cc"],
    deps = [
        ":fingerprint",
        "//common:channel",
        "//common:shared_memory",
        "//proto:messages",
    ],
)
