"""The Triton kernels compile for an H100. That needs no GPU, but a process without Triton's interpreter."""

import os
import subprocess
import sys

import pytest


def compile_every_kernel():
    import triton
    from triton.backends.compiler import GPUTarget

    from mmpolysnake.ops.kernels import coverage_triton, distance_triton, sampling_triton

    variants = {
        distance_triton: [dict(SOFT=a, SQUARED=b, TILE=16) for a, b in [(False, False), (True, False), (True, True)]],
        coverage_triton: [dict(POLYGONS=32, PIXELS=16), dict(POLYGONS=1, PIXELS=512)],
        sampling_triton: [dict(SAMPLES=16, CHANNELS=32)],
    }
    for module, constants in variants.items():
        for kernel in (module.forward_kernel, module.backward_kernel):
            for real, chosen in [('*fp64', constants[-1])] + [('*fp32', each) for each in constants]:
                types = dict(nearest='*i32', rows='*i32', slope='*i8', tau='fp32', radius='fp32', full='fp32')
                types |= dict.fromkeys(chosen, 'constexpr')
                signature = {
                    name: types.get(name, 'i32' if kernel.fn.__annotations__[name] is int else real)
                    for name in kernel.arg_names
                }
                source = triton.compiler.ASTSource(kernel, signature, chosen)
                print(len(triton.compile(source, target=GPUTarget('cuda', 90, 32)).asm['cubin']))


def test_kernels_compile_for_sm_90():
    pytest.importorskip('triton', minversion='3.3')
    output = subprocess.check_output([sys.executable, __file__], env=os.environ | {'TRITON_INTERPRET': '0'})
    sizes = [int(size) for size in output.split()]
    assert len(sizes) == 18 and min(sizes) > 1000


if __name__ == '__main__':
    compile_every_kernel()
