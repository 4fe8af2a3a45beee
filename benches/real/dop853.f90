! Where van der Pol's oscillator ends, by its damping and its start, with dop853's adaptive steps.
include "adjoin.f90"

module oscillator
  use dop853_module
  real(8) :: damping
contains
  subroutine slope(solver, t, y, rate)
    class(dop853_class), intent(inout) :: solver
    real(8), intent(in) :: t, y(:)
    real(8), intent(out) :: rate(:)
    rate = [y(2), damping * (1 - y(1)**2) * y(2) - y(1)]
  end subroutine

  real(8) function ending(x)
    real(8), intent(in) :: x(:)
    type(dop853_class) :: solver
    real(8) :: t, y(2)
    integer :: outcome
    logical :: is_ready
    damping = x(1); y = x(2:3); t = 0
    call solver%initialize(n=2, fcn=slope, status_ok=is_ready)
    call solver%integrate(t, y, 20d0, [1d-12], [1d-12], 0, outcome)
    ending = y(1) + 2 * y(2)
  end function
end module

program main
  use adjoin
  use oscillator
  real(8), volatile :: x(3) = [0.2d0, 0.1d0, 0.5d0], value
  real(8) :: dx(3) = 0, moved(3), differences(3), error, times(0:2), plain = 1d9, gradient = 1d9
  call adjoin_gradient(ending, x, dx)
  do i = 1, 3
    moved = x; moved(i) = x(i) + 1d-5; value = ending(moved)
    moved(i) = x(i) - 1d-5; differences(i) = (value - ending(moved)) / 2d-5
  end do
  error = sum(abs(dx - differences)) / maxval(abs(differences))
  do j = 1, 5
    call cpu_time(times(0))
    do i = 1, 200; value = ending(x); end do
    call cpu_time(times(1))
    do i = 1, 200; call adjoin_gradient(ending, x, dx); end do
    call cpu_time(times(2))
    plain = min(plain, times(1) - times(0)); gradient = min(gradient, times(2) - times(1))
  end do
  print "(a,a,es8.0,a,f4.1)", "ending         ", merge("right: error", "WRONG: error", error < 1d-5), error, ", cost", gradient / plain
  if (.not. error < 1d-5) stop 1
end program
