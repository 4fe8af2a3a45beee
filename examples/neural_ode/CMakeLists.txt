cmake_minimum_required(VERSION 3.18)
project(neural_ode CXX)

find_package(Adjoin REQUIRED)

add_executable(neural_ode main.cpp)
target_link_libraries(neural_ode PRIVATE Adjoin::Adjoin)
