/* Short names of kernels. The long ones are as libstdc++ demangles PyTorch's, rocPRIM's and Tensile's. */
#include <stdlib.h>
#include <string.h>

#include "finding/kernel_name.h"
#include "unit.h"

static void expect(const char *name, const char *expected)
{
    char *found = mg_kernel_name_shorten(name);
    assert_string_equal(found, expected);
    free(found);
}

static void a_short_name_is_kept(void **state)
{
    (void)state;
    expect("void ns::rotate<false>(float*, int)", "void ns::rotate<false>(float*, int)");
}

static void the_functor_tells_the_operator(void **state)
{
    (void)state;
    expect("void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, "
           "std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul>)",
           "vectorized_elementwise_kernel<CUDAFunctor_add<float>>");
}

static void a_lambda_goes_by_the_function_that_holds_it(void **state)
{
    (void)state;
    expect("void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<at::native::"
           "(anonymous namespace)::GeluCUDAKernelImpl(at::TensorIteratorBase&, at::native::GeluType)::"
           "{lambda()#2}::operator()() const::{lambda(float)#1}>(at::TensorIteratorBase&)::{lambda(int)#1}>"
           "(int, at::native::gpu_kernel_impl_nocast<float>(at::TensorIteratorBase&)::{lambda(int)#1})",
           "elementwise_kernel<gpu_kernel_impl_nocast<GeluCUDAKernelImpl>>");
}

static void numbers_casts_and_repeats_are_dropped(void **state)
{
    (void)state;
    expect(
        "void rocprim::ROCPRIM_400200_NS::detail::scan_kernel<(rocprim::ROCPRIM_400200_NS::detail::mode)1, "
        "true, -1, long const*, long*, c10::BFloat16>(long const*, long*)",
        "scan_kernel<long, BFloat16>");
}

static void later_arguments_go_before_the_functors_own(void **state)
{
    (void)state;
    expect(
        "void at::native::unrolled_elementwise_kernel<at::native::CUDAFunctorOnSelf_add<float>, "
        "std::array<char*, 2ul>, TrivialOffsetCalculator<1, unsigned int>, "
        "at::native::memory::LoadWithoutCast, "
        "at::native::memory::StoreWithoutCast>(int)",
        "unrolled_elementwise_kernel<CUDAFunctorOnSelf_add<float>, TrivialOffsetCalculator<unsigned int>>");
}

static void a_name_without_structure_is_cut(void **state)
{
    (void)state;
    char name[400] = {0}, expected[101] = {0};
    memset(name, 'C', sizeof name - 1);
    memset(expected, 'C', 97);
    memset(expected + 97, '.', 3);
    expect(name, expected);
}

static void any_part_of_a_name_gives_a_short_one(void **state)
{
    (void)state;
    const char *name =
        "void a::b<c::d<(e)1, (anonymous namespace)::f(g<h>&)::{lambda(int)#1}::operator()() const>, "
        "decltype ({parm#1}->i), j[2], k::operator<, std::l<m, n> >(int, o<p<q<r<s<t<u<v<w> > > > > > > >)";
    for (size_t start = 0; start < 60; start++) {
        for (size_t end = start; end <= strlen(name); end++) {
            char *part = strndup(name + start, end - start), *found = mg_kernel_name_shorten(part);
            assert_in_range(strlen(found), end > start, 100);
            free(found);
            free(part);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_name_is_kept),
        cmocka_unit_test(the_functor_tells_the_operator),
        cmocka_unit_test(a_lambda_goes_by_the_function_that_holds_it),
        cmocka_unit_test(numbers_casts_and_repeats_are_dropped),
        cmocka_unit_test(later_arguments_go_before_the_functors_own),
        cmocka_unit_test(a_name_without_structure_is_cut),
        cmocka_unit_test(any_part_of_a_name_gives_a_short_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
