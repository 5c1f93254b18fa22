if(SURD_IO)
    surd_add_pytest(operators EVERY_ISA)
endif()
