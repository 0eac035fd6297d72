cc_binary(
    name = "train",
    srcs = [
        "train.cc",
        "//client/cpp:libopjudge.so",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        "//client/cpp:public_header",
        "@conda//:torch",
    ],
)
