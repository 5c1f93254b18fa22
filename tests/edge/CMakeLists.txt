if(SURD_IO)
    surd_add_pytest(edge EVERY_ISA)
endif()
