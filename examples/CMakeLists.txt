foreach(source estimate_pi.c heat_rod.cpp)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE plait::plait)
endforeach()

# The examples in folders have a run.sh, which builds them as a user would.
if(PLAIT_WITH_TORCH)
  add_executable(fit_curve fit_curve/fit_curve.c)
  target_link_libraries(fit_curve PRIVATE plait::torch m)
  add_executable(cart_pole cart_pole/cart_pole.cpp)
  target_link_libraries(cart_pole PRIVATE plait::torch)
endif()
