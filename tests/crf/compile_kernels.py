"""Compile every form of the GPU kernels for one architecture, with no GPU: python compile_kernels.py 90"""

import sys
from itertools import product

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from headspan.crf import triton_backend, triton_kernels

TYPES = {
    "lengths": "*i32",
    "nodes": "*i32",
    "seed": "i64",
    "count": "i32",
    "size": "i32",
    "items": "i32",
}


def compile_kernel(kernel, architecture, num_warps, **constants):
    signature = {name: "constexpr" if name in constants else TYPES.get(name, "*fp32") for name in kernel.arg_names}
    target = GPUTarget("cuda", architecture, 32)
    compiled = triton.compile(ASTSource(kernel, signature, constants), target, {"num_warps": num_warps})
    print(kernel.__name__, f"sm_{architecture}" in compiled.asm["ptx"], len(compiled.asm["cubin"]) > 0)


if __name__ == "__main__":
    architecture = int(sys.argv[1])
    for lexicalized, maximize in product([False, True], repeat=2):
        tiles, form = triton_backend.TILES[lexicalized], {"lexicalized": lexicalized, "maximize": maximize}
        compile_kernel(triton_kernels.compute_inside, architecture, **form, **tiles)
        compile_kernel(triton_kernels.backtrack_trees, architecture, 1, **form, trees=1, lanes=64)
        if not maximize:
            compile_kernel(triton_kernels.compute_outside, architecture, lexicalized=lexicalized, **tiles)
