clinker_compiler_library(clinker_passes . clinker_ir)
