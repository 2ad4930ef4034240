//! Each file of `ui/` fails to compile, with the messages beside it.

#[test]
fn mistakes_fail_to_compile_with_the_remedy() {
    trybuild::TestCases::new().compile_fail("ui/*.rs");
}
