"""A training run whose arithmetic goes through operators that the server's libtorch lacks."""

from harness import PROGRAMS, line_of, program, run

FORWARD = ["npu_rms_norm", "npu_rotary_mul", "npu_swiglu", "npu_fusion_attention"]


def test_a_healthy_run_has_no_skip_and_no_failure():
    result = run(program("fused_llama.py"))
    assert [v for v in result.verdicts if v["status"] != "pass"] == []
    assert result.status == 0, result.stderr
    judged = {verdict["op"] for verdict in result.verdicts}
    backward = [f"{op}_grad" if "attention" in op else f"{op}_backward" for op in FORWARD]
    assert {f"npu::{op}" for op in FORWARD + backward} | {"aten::matmul_backward"} <= judged


def test_a_fault_in_attentions_backward_is_found():
    result = run(program("fused_llama.py", "npu_fusion_attention_grad"))
    line = line_of(PROGRAMS / "fused_llama.py", "npu_fusion_attention(")
    assert result.status == 1
    assert [(v["op"], v["module"], v["source"]) for v in result.having("fail")] == [
        ("npu::npu_fusion_attention_grad", f"{layer}.attention", line) for layer in (2, 1, 2, 1)
    ]
