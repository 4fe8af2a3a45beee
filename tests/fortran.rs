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
fn subroutines_with_different_arguments_share_an_entry_point_across_files() {
    let model = "subroutine scale(k, x, y)
                   real(8) :: k, x, y
                   y = k * x**2
                 end subroutine
                 subroutine cube(x)
                   real(8) :: x
                   x = x**3
                 end subroutine";
    let main = "include 'adjoin.f90'
                use adjoin
                external :: scale, cube
                real(8) :: x = 3, dx = 0, y, dy = 1
                call adjoin_autodiff(scale, adjoin_const, 2d0, x, dx, y, dy)
                print *, y, dx
                call adjoin_autodiff(cube, x, dx)
                print *, x, dx
                call adjoin_fwddiff(scale, 2d0, 1d0, adjoin_const, 5d0, y, dy)
                print *, dy
                end";
    let outcome = Scratch::with(&[("model.f90", model), ("main.f90", main)]).run(
        "flang-22 $(adjoin flags clang) -O2 -flto -fuse-ld=lld -Wl,--load-pass-plugin=$(adjoin plugin) *.f90
         ./a.out",
    );
    assert_close(&outcome.numbers(), &[18.0, 12.0, 27.0, 324.0, 25.0]);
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

#[test]
fn a_shadow_that_is_laid_out_otherwise_stops_the_program() {
    let program = "module model
          type field
            integer :: id
            real(8), pointer :: u(:)
          end type
          interface
            subroutine array__adjoin_autodiff(f, x, dx)
              external :: f
              real(8) :: x(:, :), dx(:, :)
            end subroutine
            subroutine object__adjoin_autodiff(f, s, ds)
              import :: field
              external :: f
              class(field) :: s, ds
            end subroutine
          end interface
          external :: plain__adjoin_autodiff
        contains
          real(8) function squares(x)
            real(8) :: x(:, :)
            squares = sum(x**2)
          end function
          real(8) function of_type(s)
            type(field) :: s
            of_type = sum(s%u**2)
          end function
          real(8) function of_class(s)
            class(field) :: s
            of_class = of_type(s)
          end function
        end module
        use model
        real(8), target :: x(2, 3) = 1, dx(2, 3) = 0, tall(3, 3) = 0
        type(field) :: s, ds
        s%u => x(1, :); ds%u => tall(:, 1)
        select case (command_argument_count())
          case (1); call array__adjoin_autodiff(squares, x, tall(:2, :))
          case (2); call array__adjoin_autodiff(squares, x, dx(:, :2))
          case (3); call plain__adjoin_autodiff(of_type, s, ds)
          case (4); call object__adjoin_autodiff(of_class, s, ds)
          case (5); call plain__adjoin_autodiff(squares, x, dx)
        end select
        ds%u(0:) => dx(2, :)
        call object__adjoin_autodiff(of_class, s, ds)
        print *, dx
        end";
    let scratch = Scratch::with(&[("p.f90", program)]);
    for level in ["-O0", "-O2"] {
        let built = scratch.run(&format!("flang-22 $(adjoin flags clang) {level} p.f90 && ./a.out"));
        assert_eq!(built.numbers(), [0.0, 2.0, 0.0, 2.0, 0.0, 2.0]);
        for (count, cause) in
            (1..).zip(["other strides", "too short", "other strides", "other strides", "plain address"])
        {
            let stopped = scratch.run(&format!("./a.out{}", " word".repeat(count)));
            assert!(stopped.status != Some(0) && stopped.stderr.contains(cause), "{level}, case {count}: {stopped}");
        }
    }
}

#[test]
fn refusals_speak_of_fortran() {
    let source = "include 'adjoin.f90'
module model
contains
  real(8) function f(n, x)
    real(8) :: x
    f = sum(sum(spread([real(n * x, 10)], 1, n), dim=n))
  end function
end module
program main
  use adjoin
  use model
  real(8) :: x = 1, dx = 0
  call adjoin_autodiff(f, MARKER 3, x, dx)
end program";
    let build = |marker| {
        Scratch::with(&[("p.f90", &source.replace("MARKER", marker))]).run("flang-22 $(adjoin flags clang) -c p.f90")
    };
    build("").fails_with(&["too few arguments for `model::f`", "in main", "put adjoin_const before it"]);
    build("adjoin_const,").fails_with(&["kind 4 or 8", "in model::f"]);
}
