# `./dev fuzz` points this at each library that has the tag "fuzzer".
label_flag(
    name = "subject",
    build_setting_default = ":nothing",
)

cc_library(name = "nothing")

cc_binary(
    name = "fuzzer",
    testonly = True,
    linkopts = ["-fsanitize=fuzzer"],
    tags = ["manual"],
    deps = [":subject"],
)
