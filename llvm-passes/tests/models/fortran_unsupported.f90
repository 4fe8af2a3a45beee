! Copies a derived type whose bytes do not hold all of it.
program unsupported
  implicit none
  type named
    real(8), allocatable :: values(:)
  end type
  type(named) :: original, copy
  original%values = [1d0, 2d0]
  copy = original
  print *, copy%values
end program
