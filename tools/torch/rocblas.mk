# The part of rocBLAS that PyTorch's matrix products need, for gfx950, which Debian's build lacks. Without Tensile,
# rocBLAS uses GEMM kernels that are written in HIP.
blas := rocblas/library/src
rocblas := $(addprefix $(blas)/,$(addsuffix .cpp,handle rocblas_auxiliary rocblas_ostream utility \
    blas2/rocblas_gemv blas2/rocblas_gemv_kernels \
    $(addprefix blas3/,rocblas_gemm rocblas_gemm_strided_batched Tensile/gemm_templates) \
    $(addprefix blas_ex/rocblas_gemm_,ex strided_batched_ex ex_kernels) src64/blas_ex/rocblas_gemm_ex_kernels_64))

flags.rocblas := -std=c++17 -fPIC -w -DNDEBUG -x hip --offload-arch=gfx950 -O3 -Xarch_host -O0 -fvisibility=hidden \
    -DROCM_USE_FLOAT16 -DROCBLAS_INTERNAL_API -DROCBLAS_BETA_FEATURES_API -Drocblas_EXPORTS \
    -Irocblas/library/include -Irocblas/library/include/internal \
    $(addprefix -I$(blas)/,. include blas3/Tensile src64)

$(call objects,$(rocblas)): obj/%.o: %
	$(call make_with,clang++ $(flags.rocblas) $(if $(findstring src64,$<),-DROCBLAS_INTERNAL_ILP64) -c $<)
ddp: $(call objects,$(rocblas))
