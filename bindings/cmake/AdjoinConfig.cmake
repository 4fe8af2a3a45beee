# The CMake package of adjoin:
#
#   find_package(Adjoin REQUIRED)
#   target_link_libraries(program PRIVATE Adjoin::Adjoin)
#
# Adjoin::Adjoin   Derivatives reach every file of the targets that link it, through lld's link-time optimisation.
# Adjoin::PerFile  Derivatives reach the file that asks for them. Any linker will do.
#
# Adjoin_EXECUTABLE is the `adjoin` command, and may be set to choose one. Adjoin_PLUGIN is its plugin.

if(CMAKE_VERSION VERSION_LESS 3.18)
  set(Adjoin_FOUND FALSE)
  set(Adjoin_NOT_FOUND_MESSAGE "adjoin needs CMake 3.18 or later.")
  return()
endif()
cmake_policy(VERSION 3.18...3.25)

macro(_adjoin_give_up)
  string(CONCAT why ${ARGN})
  set(Adjoin_FOUND FALSE PARENT_SCOPE)
  set(Adjoin_NOT_FOUND_MESSAGE "${why}" PARENT_SCOPE)
  return()
endmacro()

# `project()` enables C and C++ unasked, so a compiler that cannot load the plugin may well go unused.
function(_adjoin_languages result)
  set(usable)
  foreach(language C CXX Fortran)
    set(id "${CMAKE_${language}_COMPILER_ID}")
    set(version "${CMAKE_${language}_COMPILER_VERSION}")
    if(id MATCHES "^(Clang|LLVMFlang)$" AND version MATCHES "^22[.]")
      list(APPEND usable ${language})
    elseif(CMAKE_${language}_COMPILER_LOADED AND NOT Adjoin_FIND_QUIETLY)
      message(STATUS "Adjoin cannot be used from ${language}, whose compiler is ${id} ${version}")
    endif()
  endforeach()
  set(${result} "${usable}" PARENT_SCOPE)
endfunction()

function(_adjoin_find)
  _adjoin_languages(languages)
  if(NOT languages)
    _adjoin_give_up("adjoin's plugin loads only into LLVM 22. Configure a new build folder with "
                    "CC=clang-22 CXX=clang++-22 (or FC=flang-22) in the environment.")
  endif()

  find_program(Adjoin_EXECUTABLE adjoin PATHS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../../bin" NO_DEFAULT_PATH)
  find_program(Adjoin_EXECUTABLE adjoin DOC "The adjoin command")
  if(NOT Adjoin_EXECUTABLE)
    _adjoin_give_up("The adjoin command was not found. Put it on PATH, or set Adjoin_EXECUTABLE.")
  endif()
  # The command knows where the plugin and the headers that belong to it are.
  execute_process(COMMAND "${Adjoin_EXECUTABLE}" flags clang
                  OUTPUT_VARIABLE flags ERROR_VARIABLE complaint OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT flags MATCHES "^-fpass-plugin=(.*) -I(/.*)$")
    _adjoin_give_up("${Adjoin_EXECUTABLE} did not name its plugin and its headers. Run `adjoin doctor`. ${complaint}")
  endif()
  set(plugin "${CMAKE_MATCH_1}")
  set(headers "${CMAKE_MATCH_2}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${plugin}")
  set(Adjoin_PLUGIN "${plugin}" PARENT_SCOPE)
  if(TARGET Adjoin::Adjoin)
    return()
  endif()

  list(JOIN languages "," languages)
  set(compiles "$<COMPILE_LANGUAGE:${languages}>")
  set(links "$<LINK_LANGUAGE:${languages}>")
  # A new plugin changes the command lines, so everything that it made is made again.
  file(TIMESTAMP "${plugin}" stamp "%s")

  add_library(Adjoin::PerFile INTERFACE IMPORTED)
  target_include_directories(Adjoin::PerFile INTERFACE "${headers}")
  target_compile_options(Adjoin::PerFile INTERFACE "$<${compiles}:-fpass-plugin=${plugin}>")
  target_compile_definitions(Adjoin::PerFile INTERFACE "ADJOIN_PLUGIN_STAMP=${stamp}")

  add_library(Adjoin::Adjoin INTERFACE IMPORTED)
  target_link_libraries(Adjoin::Adjoin INTERFACE Adjoin::PerFile)
  target_compile_options(Adjoin::Adjoin INTERFACE "$<${compiles}:-flto=full>")
  target_link_options(Adjoin::Adjoin INTERFACE
                      "$<${links}:-flto=full;-fuse-ld=lld;-Wl,--load-pass-plugin=${plugin}>")
endfunction()

_adjoin_find()
