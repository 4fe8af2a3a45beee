//! The Fortran module, as `docs/fortran.md` shows it. The language itself is tested in `conformance/`.

mod common;

use common::{Scratch, assert_close, blocks};

const PAGE: &str = include_str!("../docs/fortran.md");

#[test]
fn each_program_of_the_manual_prints_what_is_shown() {
    let (programs, transcripts) = (blocks(PAGE, "fortran"), blocks(PAGE, "console"));
    assert!(!programs.is_empty() && programs.len() == transcripts.len());
    for (program, transcript) in programs.into_iter().zip(transcripts) {
        let scratch = Scratch::with(&[("main.f90", program)]);
        scratch.replay(transcript);
        scratch.replay(&transcript.replace("-O2", "-O0"));
    }
}

#[test]
fn a_gradient_of_strided_single_precision_sections_passes_through_the_command() {
    let program = "include 'adjoin.f90'
                   module box
                   contains
                     real function volume(side)
                       real, intent(in) :: side(:)
                       volume = product(side)
                     end function
                   end module
                   use adjoin
                   use box
                   real :: sides(2, 3) = reshape([2, 0, 3, 0, 5, 0], [2, 3]), slopes(3) = 0
                   call adjoin_gradient(volume, sides(1, :), slopes)
                   print *, slopes
                   end";
    let outcome = Scratch::with(&[("p.f90", program)]).run("adjoin grad p.f90 -o p.o; flang-22 p.o; ./a.out");
    assert_close(&outcome.numbers(), &[15.0, 10.0, 6.0]);
}
