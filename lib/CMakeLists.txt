# One library for each folder. What a folder may use is what it links.
function(tirc_layer folder)
  string(TOLOWER tirc_${folder} target)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${target} STATIC ${sources})
  tirc_configure(${target})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} ${ARGN})
endfunction()

tirc_layer(Support PUBLIC fmt::fmt PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
tirc_layer(IR PUBLIC tirc_support)
tirc_layer(Parse PUBLIC tirc_ir)
