! Prints values and bounds through the lives of allocatables, pointers and temporaries.
module records
  implicit none
  type particle
    real(8) :: position(2)
    integer :: tag
  end type
  type layer
    real(8) :: bias(2) = [0.5d0, 1.5d0]
    real(8), allocatable :: weights(:)
  end type
  type network
    integer :: depth = 3
    character(4) :: name = 'tiny'
    type(layer) :: first, later(2)
    real(8), pointer :: inputs(:) => null()
    logical, allocatable :: frozen(:)
    type(particle), allocatable :: probes(:)
    real(8), allocatable :: scratch(:, :)
  end type
end module

program storage
  use records
  implicit none
  real(8), target :: x(-2:7)
  real(8), allocatable :: a(:), b(:), m(:, :), scalar
  real(8), pointer :: p(:), q(:)
  type(particle), allocatable :: particles(:)
  character(:), allocatable :: label
  integer :: i, status
  x = [(sin(1.7d0 * i), i = 1, 10)]

  a = x
  print *, lbound(a), a
  a = a(7:-2:-1)
  print *, lbound(a), a
  a = a(0:5:2)
  print *, lbound(a), a
  a = [a, x]
  a(2:) = a(:size(a) - 1)
  scalar = x(1)
  m = reshape(x, [2, 5])
  m = transpose(m)
  print *, lbound(a), a, scalar, shape(m), m
  call overlap(x(-2:5), x(0:7))
  print *, x

  allocate (b, source=x)
  print *, lbound(b), b
  allocate (b(3), stat=status)
  print *, status, size(b)
  deallocate (b, stat=status)
  deallocate (b, stat=status)
  print *, status, allocated(b)
  allocate (b, mold=x)
  b = 2
  call move_alloc(b, a)
  print *, allocated(b), lbound(a), a
  allocate (b(4:6), source=x(2))
  print *, lbound(b), b
  deallocate (b)
  allocate (b(4:1), stat=status)
  print *, status, lbound(b), size(b)

  allocate (p(0:3))
  p = x(1:4)
  allocate (q, source=p)
  print *, lbound(q), q, associated(p, q)
  deallocate (p, q)
  p => x(1:7:2)
  print *, associated(p, x(1:7:2)), associated(p, x(1:4)), is_contiguous(p)

  call pass_on(x(7:-2:-3))
  call pass_on(x)
  print *, x

  allocate (particles(3))
  particles = [(particle(x(i:i + 1), i), i = 1, 3)]
  particles = particles(3:2:-1)
  call pass_on(particles%position(2))
  call pass_particles(particles(2:1:-1))
  print *, particles

  label = 'short'
  label = label // ' and longer'
  print *, len(label), label
  call use_components(x)
contains
  subroutine overlap(from, to)
    real(8), target :: from(:), to(:)
    to = from
  end subroutine

  subroutine pass_on(v)
    real(8), intent(inout) :: v(:)
    call accumulate(size(v), v)
  end subroutine

  subroutine accumulate(n, v)
    integer, intent(in) :: n
    real(8), intent(inout) :: v(n)
    v(2:) = v(2:) + v(1)
  end subroutine

  subroutine pass_particles(v)
    type(particle), intent(inout) :: v(:)
    call retag(v)
  end subroutine

  subroutine retag(v)
    type(particle), intent(inout) :: v(2)
    v(1)%tag = 10 * v(2)%tag
  end subroutine

  subroutine use_components(v)
    real(8), intent(in) :: v(:)
    type(network) :: net
    net%first%weights = v
    allocate (net%scratch(2, 2), source=v(1))
    net%later(2)%weights = 2 * v(2:3)
    net%frozen = v > 0
    net%probes = [particle(v(1:2), 7)]
    print *, net%first%weights, net%scratch, net%later(2)%weights, net%later(2)%bias, net%frozen, net%probes
    call reset(net)
    print *, net%depth, net%name, associated(net%inputs), allocated(net%later(2)%weights)
  end subroutine

  subroutine reset(net)
    type(network), intent(out) :: net
    net%depth = net%depth + 1
  end subroutine
end program
