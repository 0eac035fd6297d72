package(
    default_testonly = True,
    default_visibility = ["//cli:__pkg__"],
)

cc_library(
    name = "fake_capture",
    hdrs = ["fake_capture.h"],
    deps = [
        "//common:channel",
        "//common:ledger",
        "//common:random_id",
        "//common:shared_memory",
        "//proto:messages",
    ],
)
