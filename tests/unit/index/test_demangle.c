#include "index/demangle.h"
#include "index/spelling.h"
#include "tests/unit/unit.h"

static void expect(const char *name, enum demangle_style style, const char *expected)
{
    SCOPED(buffer_deinit) struct buffer out = {0};
    assert_true(demangle_function(bytes_of(name), style, &out));
    assert_string_equal(buffer_text(&out), expected);
}

TEST(msvc_names_are_spelled_as_in_procedure_records)
{
    const char *const pairs[][2] = {
        {"?draw@Mesh@render@@QEAAXH@Z", "render::Mesh::draw"},
        {"??0Mesh@@QEAA@XZ", "Mesh::Mesh"},
        {"??_GMesh@@UEAAPEAXI@Z", "Mesh::`scalar deleting destructor'"},
        {"?f@?$A@V?$B@H@@UC@@@@QEAAXXZ", "A<B<int>,C>::f"},
        {"?f@?$A@V?$B@H@@@@QEAAXXZ", "A<B<int> >::f"},
        {"??$f@PEAPEADW4E@@@@YAXXZ", "f<char * *,enum E>"},
        {"??$f@$$CBH@@YAXXZ", "f<int const >"},
        {"??$f@PEAVsubclass@@@@YAXXZ", "f<subclass *>"},
        {"??5Stream@@QEAAXH@Z", "Stream::operator>>"},
        {"?f@?A0x1234abcd@@YAXXZ", "`anonymous namespace'::f"},
        {"??$f@PEAUHWND__@@@@YAXXZ", "f<HWND__ *>"},
        {"??$bind@$1?log@@YAXPEBDH@Z@@YAXXZ", "bind<&log>"},
        {"??$bind@VA@@$1?go@1@AEAAXXZ@@YAXXZ", "bind<A,&A::go>"},
        {"??$bind@$1??_9A@@$BBA@AA@@YAXXZ", "bind<&A::`vcall'{16}'>"},
        {"??$f@P8A@@EBAHXZ@@YAXXZ", "f<int (__cdecl A::*)(void)const >"},
        {"??R<lambda_1>@?1??run@Job@@QEAAXH@Z@QEBAXXZ", "`Job::run'::`2'::<lambda_1>::operator()"},
        {"??$bind@$1??M@YA_NHH@Z@@YAXXZ", "bind<&bool __cdecl operator<(int,int)>"},
        {"?Release@Shape@@W7EAAKXZ", "[thunk]:Shape::Release"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(pairs); i++)
        expect(pairs[i][0], DEMANGLE_PLAIN, pairs[i][1]);
}

TEST(recorded_names_have_one_spelling)
{
    const char *const pairs[][2] = {
        {"A<char * __ptr64 * __ptr64,B & __ptr64>::f", "A<char * *,B &>::f"},
        {"f<int (__cdecl A::*)(void)const __ptr64>", "f<int (__cdecl A::*)(void)const >"},
        {"Mesh::{ctor}", "Mesh::Mesh"},
        {"n::A<n::B<int> >::{dtor}", "n::A<n::B<int> >::~A<n::B<int> >"},
        {"n::A<int>::A", "n::A<int>::A<int>"},
        {"A<int>::~A", "A<int>::~A<int>"},
        {"?A0x1234abcd::f", "`anonymous namespace'::f"},
        {"f<&A0x1234abcd::g>", "f<&`anonymous namespace'::g>"},
        {"`anonymous-namespace'::A::{ctor}", "`anonymous namespace'::A::A"},
        {"Add<int>::A", "Add<int>::A"},
        {"A<n::B>::A<n::B>", "A<n::B>::A<n::B>"},
        {"DATA0x1234abcd::f<0x1234abcd>", "DATA0x1234abcd::f<0x1234abcd>"},
        {"B>::{ctor}", "B>::{ctor}"},
        {"::", "::"},
        {"", ""},
    };
    for (size_t i = 0; i < ARRAY_COUNT(pairs); i++) {
        SCOPED(buffer_deinit) struct buffer name = {0};
        buffer_add_text(&name, pairs[i][0]);
        spelling_unify_recorded(&name);
        assert_string_equal(buffer_text(&name), pairs[i][1]);
    }
}

TEST(itanium_rust_and_dotnet_names_lose_their_arguments)
{
    expect("_ZN6render4Mesh4drawEi", DEMANGLE_PLAIN, "render::Mesh::draw");
    expect("_Z3maxIiET_S0_S0_", DEMANGLE_PLAIN, "max<int>");
    expect("__ZN4Mesh4drawEv@4", DEMANGLE_X86, "Mesh::draw");
    expect("_ZN4game4main17h0123456789abcdefE", DEMANGLE_PLAIN, "game::main");
    expect("_ZN26_$LT$a..B$u20$as$u20$C$GT$1f17h0123456789abcdefE", DEMANGLE_PLAIN,
           "<a::B as C>::f");
    expect("_RNvCs1234_4game4main", DEMANGLE_PLAIN, "game::main");
    expect("[COLD] _App.Run(Int32, Func(Byte))$##6000012", DEMANGLE_X86, "_App.Run");
    expect("App::Run()$##6000012", DEMANGLE_PLAIN, "App.Run");
    expect("Pair<A, B> Map<K, V>::get_Item(K)$#Lib#6000012", DEMANGLE_PLAIN, "Map<K, V>.get_Item");
}

TEST(only_x86_decorates_c_names)
{
    expect("_open", DEMANGLE_X86, "open");
    expect("_Sleep@4", DEMANGLE_X86, "Sleep");
    expect("@KfRaiseIrql@4", DEMANGLE_X86, "KfRaiseIrql");
    expect("dot@@32", DEMANGLE_PLAIN, "dot");
    expect("_exit", DEMANGLE_PLAIN, "_exit");
    expect("_", DEMANGLE_X86, "_");
}

TEST(data_is_no_function)
{
    const char *const names[] = {
        "",           "??_C@_05ABCDEFGH@hello?$AA@", "??_7Mesh@@6B@",  "?count@@3HA",
        "__ZTV4Mesh", "__real@3ff0000000000000",     "__imp__Sleep@4",
    };
    SCOPED(buffer_deinit) struct buffer out = {0};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        assert_false(demangle_function(bytes_of(names[i]), DEMANGLE_X86, &out));
}

TEST(what_cannot_be_read_is_kept)
{
    const char *const names[] = {"?", "?broken@", "_Zzz", "_RtlUnwind",
                                 "??@0123456789abcdef0123456789abcdef@"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++)
        expect(names[i], DEMANGLE_PLAIN, names[i]);
}

TEST(deep_nesting_does_not_exhaust_the_stack)
{
    for (size_t depth = 4000; depth <= 400000; depth *= 100) {
        SCOPED(buffer_deinit) struct buffer name = {0};
        buffer_add_text(&name, "_Z1f");
        for (size_t i = 0; i < depth; i++)
            buffer_add_u8(&name, 'P');
        buffer_add_u8(&name, 'i');
        const char *text = buffer_text(&name);
        expect(text, DEMANGLE_PLAIN, depth == 4000 ? "f" : text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(msvc_names_are_spelled_as_in_procedure_records),
        cmocka_unit_test(recorded_names_have_one_spelling),
        cmocka_unit_test(itanium_rust_and_dotnet_names_lose_their_arguments),
        cmocka_unit_test(only_x86_decorates_c_names),
        cmocka_unit_test(data_is_no_function),
        cmocka_unit_test(what_cannot_be_read_is_kept),
        cmocka_unit_test(deep_nesting_does_not_exhaust_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
