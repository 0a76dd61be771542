// What the generated programs of test_differential.py are made of, for the GPU and for the host.
//
// A program is a row of phases. In one, a thread changes its own state and its own slot of shared memory,
// reads the slots of the phase before, and adds to counters. Between phases, groups of 32 lanes exchange
// values. The host takes the threads of a phase one after the other. No operation has undefined or
// unspecified results.
#pragma once

#ifdef __HIP__
#define FUNCTION __attribute__((device)) static
#else
#define FUNCTION static
#endif
#define NOT_INLINED __attribute__((noinline))

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long;
using i64 = long;
using f16 = _Float16;
using f32 = float;
using f64 = double;

constexpr u32 WORKGROUPS = 2, THREADS = 128, GROUP = 32, VARIABLES = 4, TABLE = 16, COUNTERS = 8;

struct State {
    u64 u64s[VARIABLES];
    f64 f64s[VARIABLES];
    u32 u32s[VARIABLES];
    f32 f32s[VARIABLES];
    u16 u16s[VARIABLES];
    f16 f16s[VARIABLES];
};

struct Tables {
    u64 u64s[TABLE];
    u32 u32s[TABLE];
    u16 u16s[TABLE];
    u8 u8s[TABLE];
};

// Each array sees one kind of operation, so that their order does not matter.
struct Counters {
    u64 add_u64[COUNTERS], min_u64[COUNTERS];
    u32 add_u32[COUNTERS], xor_u32[COUNTERS];
    i32 max_i32[COUNTERS];
    f32 add_f32[COUNTERS];
};

struct Shared {
    u32 slots[2][THREADS];
    Counters counters;
};

// Random bytes at first.
struct Memory {
    State states[WORKGROUPS][THREADS];
    Tables tables[WORKGROUPS][THREADS];
    Counters of_workgroup[WORKGROUPS], of_all;
};

struct Thread {
    u32 id, workgroup;
    Shared *shared;
    Memory *memory;
};

template <class To, class From> FUNCTION To as(From x)
{
    return __builtin_bit_cast(To, x);
}

// Signs and payloads of NaNs differ between machines.
template <class F> FUNCTION F plain(F x)
{
    return x != x ? F(1.5) : x;
}

template <class I, class F> FUNCTION I to_integer(F x)
{
    constexpr f64 limit = f64(1UL << (8 * sizeof(I) - 1));
    return f64(x) < limit && f64(x) > (I(-1) < 0 ? -limit : -1) ? I(x) : I(7);
}

template <class I> FUNCTION I quotient(I a, I b)
{
    return b == 0 || b == I(-1) ? a : a / b;
}
template <class I> FUNCTION I modulo(I a, I b)
{
    return b == 0 || b == I(-1) ? a : a % b;
}
template <class I> FUNCTION I shift_left(I a, u32 n)
{
    return I(u64(a) << n % (8 * sizeof a));
}
template <class I> FUNCTION I shift_right(I a, u32 n)
{
    return a >> n % (8 * sizeof a);
}
template <class I> FUNCTION I high_product(I a, I b)
{
    return I((unsigned __int128)a * b >> 8 * sizeof a);
}
template <class I> FUNCTION I leading_zeros(I a)
{
    return a ? __builtin_clzl(u64(a)) : 99;
}
template <class I> FUNCTION I trailing_zeros(I a)
{
    return a ? __builtin_ctzl(u64(a)) : 99;
}

// Adding zero hides which of two zeros was chosen.
template <class F> FUNCTION F smaller(F a, F b)
{
    return __builtin_elementwise_min(plain(a), plain(b)) + F(0);
}
template <class F> FUNCTION F larger(F a, F b)
{
    return __builtin_elementwise_max(plain(a), plain(b)) + F(0);
}

FUNCTION f32 scaled(f32 a, i8 n)
{
    return __builtin_ldexpf(a, n);
}
FUNCTION f64 scaled(f64 a, i8 n)
{
    return __builtin_ldexp(a, 9 * n);
}
FUNCTION f16 scaled(f16 a, i8 n)
{
    return f16(__builtin_ldexpf(a, n / 8));
}

template <class T> using Pair = T __attribute__((ext_vector_type(2)));

template <class T> FUNCTION T in_pairs(T a, T b, T c, T d)
{
    Pair<T> product = Pair<T>{a, b} * Pair<T>{c, d};
    Pair<T> sum = product + Pair<T>{d, a};
    return sum.x - sum.y;
}

// Keeps a value from being merged into the operation that made it, where that would skip a rounding.
template <class F> FUNCTION F rounded(F x)
{
#ifdef __HIP__
    asm("" : "+v"(x));
#endif
    return x;
}

FUNCTION void begin(State &state, Tables &tables, Thread thread)
{
    state = thread.memory->states[thread.workgroup][thread.id];
    tables = thread.memory->tables[thread.workgroup][thread.id];
    thread.shared->slots[1][thread.id] = state.u32s[0];
    if (thread.id == 0)
        thread.shared->counters = thread.memory->of_workgroup[thread.workgroup];
}

FUNCTION void finish(State &state, Tables &tables, Thread thread)
{
    for (u32 i = 0; i < VARIABLES; i++) {
        state.f64s[i] = plain(state.f64s[i]);
        state.f32s[i] = plain(state.f32s[i]);
        state.f16s[i] = plain(state.f16s[i]);
    }
    thread.memory->states[thread.workgroup][thread.id] = state;
    thread.memory->tables[thread.workgroup][thread.id] = tables;
    if (thread.id == 0)
        thread.memory->of_workgroup[thread.workgroup] = thread.shared->counters;
}

using Phase = void (*)(State &, Tables &, Thread);

#ifdef __HIP__

FUNCTION void exchange(State &state)
{
    u32 *word = state.u32s;
    u32 first = __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0)) & GROUP;
    u32 upper = __builtin_amdgcn_wavefrontsize() > GROUP ? __builtin_amdgcn_readlane(word[3], 41) : 0;
    u32 lower = __builtin_amdgcn_readlane(word[3], 9);
    word[0] ^= __builtin_amdgcn_ds_bpermute((first + word[1] % GROUP) * 4, word[2]);
    word[1] += __builtin_amdgcn_update_dpp(5, word[3], 0x113, 15, 15, false);
    word[2] -= first ? upper : lower;
    state.u64s[0] += u32(__builtin_amdgcn_ballot_w64(word[3] & 4) >> first);
}

FUNCTION void barrier()
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

template <Phase... phases> FUNCTION void run_program(Memory *memory)
{
    __attribute__((shared)) static Shared shared;
    Thread thread = {__builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workgroup_id_x(), &shared, memory};
    State state;
    Tables tables;
    begin(state, tables, thread);
    barrier();
    ((phases(state, tables, thread), exchange(state), barrier()), ...);
    finish(state, tables, thread);
}

#define PROGRAM(name, ...)                                       \
    extern "C" __attribute__((global)) void name(Memory *memory) \
    {                                                            \
        run_program<__VA_ARGS__>(memory);                        \
    }

#else

static void exchange(State *wave)
{
    State before[GROUP];
    u64 ballot = 0;
    for (u32 lane = 0; lane < GROUP; lane++) {
        before[lane] = wave[lane];
        ballot |= u64(wave[lane].u32s[3] >> 2 & 1) << lane;
    }
    for (u32 lane = 0; lane < GROUP; lane++) {
        u32 *word = wave[lane].u32s;
        word[0] ^= before[word[1] % GROUP].u32s[2];
        word[1] += lane % 16 >= 3 ? before[lane - 3].u32s[3] : 5;
        word[2] -= before[9].u32s[3];
        wave[lane].u64s[0] += ballot;
    }
}

template <Phase... phases> static void run_program(Memory *memory)
{
    for (u32 workgroup = 0; workgroup < WORKGROUPS; workgroup++) {
        Shared shared;
        State states[THREADS];
        Tables tables[THREADS];
        const Phase steps[] = {begin, phases..., finish};
        for (Phase step : steps) {
            for (u32 id = 0; id < THREADS; id++)
                step(states[id], tables[id], {id, workgroup, &shared, memory});
            for (u32 first = 0; first < THREADS && step != begin; first += GROUP)
                exchange(states + first);
        }
    }
}

#define PROGRAM(name, ...)                \
    extern "C" void name(Memory *memory)  \
    {                                     \
        run_program<__VA_ARGS__>(memory); \
    }

#endif
